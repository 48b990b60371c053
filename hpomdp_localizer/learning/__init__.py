"""The EM loop, for any operator."""
