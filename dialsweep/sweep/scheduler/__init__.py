"""Which jobs are ready, and what each event changes."""
