"""The colours that the RViz displays and the demo share, as red, green and blue from 0 to 1."""

Colour = tuple[float, float, float]

TEXT = (0.12, 0.14, 0.18)
WALL = (0.27, 0.31, 0.36)
DOORWAY = (0.20, 0.65, 0.70)
SCAN = (0.12, 0.47, 0.86)
FOUND = (0.10, 0.60, 0.33)
UNSURE = (0.90, 0.42, 0.10)
