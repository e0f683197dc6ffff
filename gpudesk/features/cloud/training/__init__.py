"""Studies which waiting jobs are worth sending to a cloud. Nothing here starts a node."""
