"""What a run's job does around its command."""
