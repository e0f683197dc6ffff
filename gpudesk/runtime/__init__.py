"""What features are given when they run: the worker's shared parts, the way to it, and the hooks."""
