"""What everything else builds on: errors, the clock, the base settings, the database and `Feature`."""
