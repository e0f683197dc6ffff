"""The Jupyter server: enrolment, its line to JupyterLab, saving files, and its end."""
