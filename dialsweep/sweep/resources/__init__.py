"""Slots, GPUs, memory and disk."""
