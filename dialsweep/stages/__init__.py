"""The stages of a sweep. Each is one file."""
