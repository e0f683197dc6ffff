"""A notebook from its request to its end, whichever back end runs it."""
