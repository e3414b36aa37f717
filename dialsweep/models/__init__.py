"""Trained models: made from one config or a sweep, saved to a folder, and used."""
