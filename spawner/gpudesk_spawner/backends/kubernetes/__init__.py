"""Notebooks as pods, in the hub. Only a site that has a Kubernetes cluster imports this."""
