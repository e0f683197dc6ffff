"""Everything that runs a Slurm command or reads its output."""
