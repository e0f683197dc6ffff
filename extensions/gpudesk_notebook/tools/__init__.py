"""Programs beside the kernels: terminals, plots, sbatch, and running a notebook in the background."""
