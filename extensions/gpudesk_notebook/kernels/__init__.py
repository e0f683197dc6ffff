"""Starts kernels, and chooses their Python: the cluster's or an image's, with the user's own packages."""
