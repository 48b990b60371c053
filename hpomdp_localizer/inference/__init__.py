"""The filter, the smoother and the most likely path, for any operator."""
