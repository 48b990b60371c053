"""The HTML report of learning."""
