"""Learning and discovery from recorded bags."""
