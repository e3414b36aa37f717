"""The stages of a sweep. Each is one file, which `stage.py` describes."""
