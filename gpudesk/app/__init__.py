"""Puts the features together: the site file, the worker, the command line, doctor, backup and init."""
