"""Dividing a map into the corridors and rooms that a person would draw."""
