"""Assignments: what staff hand out, what students hand in, and the grades."""
