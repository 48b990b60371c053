"""Sequences in CSV, TSV and NumPy files: reading them, and writing results as tables."""
