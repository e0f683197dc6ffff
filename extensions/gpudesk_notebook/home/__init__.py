"""What a job takes from the user's home folder, and what it keeps there."""
