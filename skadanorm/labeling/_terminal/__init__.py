"""The terminal's front end: a table of texts in, labels and a model out."""
