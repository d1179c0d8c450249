"""Users' input: features, labels, weights and the order of rows."""
