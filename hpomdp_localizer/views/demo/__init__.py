"""The demo, in the terminal and as an animation."""
