"""What root does on the hub's machine before the services start."""
