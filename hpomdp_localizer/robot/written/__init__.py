"""Written and discovered models on a robot: frames become actions and observations."""
