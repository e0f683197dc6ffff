"""What the worker has run in Slurm for a course, as its owner."""
