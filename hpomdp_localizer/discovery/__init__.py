"""Finding states, arcs and places in sequences."""
