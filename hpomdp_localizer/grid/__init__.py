"""Models whose leaves are the cells and headings of a map."""
