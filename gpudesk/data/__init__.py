"""Running notebooks start their kernels through `read_only.py` by its path, so it cannot move."""
