"""Saves and restores what only this machine has: the site file, both databases, and the secrets."""
