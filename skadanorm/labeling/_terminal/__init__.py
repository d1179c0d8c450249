"""The terminal's front end: a CSV file of texts in, labels and a model out."""
