"""One folder for each feature. Its `__init__.py` holds its `Feature`, and none imports another."""
