"""The jobs that a course runs as its owner."""
