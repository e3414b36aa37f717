"""From Arrow shards to packed batches: examples, their order, and masking. NumPy only."""
