"""The sampler, early stopping and confirmation. Each is a function of the record."""
