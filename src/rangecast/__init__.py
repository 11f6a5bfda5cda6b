"""Species distribution models that can be trusted somewhere else."""
