"""nbgrader, as the worker and the grading jobs use it."""
