"""Models whose leaves are tables: written by hand or discovered."""
