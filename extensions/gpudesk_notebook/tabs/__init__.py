"""What passes between the server and the tabs of JupyterLab."""
