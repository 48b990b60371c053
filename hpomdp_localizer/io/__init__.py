"""Bags, the frame tree, the path from messages to filter steps, and tables of data."""
