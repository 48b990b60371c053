"""The parts of the localiser node, each with its own topics."""
