"""Reading YAML, writing files safely, the model file's container, and the cache."""
