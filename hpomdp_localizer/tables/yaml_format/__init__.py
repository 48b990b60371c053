"""Reading and writing models as YAML. docs/written-models.md describes the format."""
