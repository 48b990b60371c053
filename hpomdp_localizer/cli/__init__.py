"""The `hpomdp` command."""
