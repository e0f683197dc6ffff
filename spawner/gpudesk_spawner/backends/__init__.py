"""The systems that run notebooks. Each has a `Backend`, a `Notebook` and a spawner."""
