"""A small 2-D simulator, for the demo and the tests."""
