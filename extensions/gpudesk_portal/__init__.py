"""The portal: a JupyterHub service with the status API and the features' pages. It can only read the database."""
