"""Everything that talks to another system: Slurm, FreeIPA, storage, mail and Kubernetes."""
