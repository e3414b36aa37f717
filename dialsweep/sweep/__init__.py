"""Runs a sweep. Ray and wandb are used nowhere else."""
