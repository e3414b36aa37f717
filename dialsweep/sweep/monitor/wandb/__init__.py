"""Copies the record to wandb."""
