"""Writing files safely, the model file's container, and the cache of compiled maps."""
