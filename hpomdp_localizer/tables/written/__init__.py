"""Reading models that are written in YAML. docs/written-models.md describes the format."""
