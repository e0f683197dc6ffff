"""A GPU on demand: JupyterLab runs in a small job, the editor, and its kernels in a GPU job that comes and goes."""
