"""The site `foreign`: a cluster that gpudesk did not build, and gpudesk installed on it by the guide."""

SITES = {"foreign": None, "foreign-22.05": "bookworm", "foreign-newest": "sid"}
"""With the Debian release that each takes Slurm from, in place of the trial's own."""
