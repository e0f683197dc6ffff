"""Saves a Python kernel's variables when its job ends, and gives them to the notebook's next kernel.

This runs in the user's own Python, 3.9 or later, where it has only the standard library and IPython.
Saved states name the functions that rebuild their objects, so those can neither move nor change their arguments.
"""
