"""Drafts a first site file from a running cluster, and from the JupyterHub that gpudesk is to replace."""
