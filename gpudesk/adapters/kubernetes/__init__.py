"""A Kubernetes cluster's API. Only a site that has a cluster imports `client`."""
