"""A transformers masked language model, run on packed sequences without padding."""
