"""Notebooks as Slurm jobs."""
