"""What every program of a job builds on: its folder, its log, its data sets and its share of a GPU."""
