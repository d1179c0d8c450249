"""The kernel SVM of the default solver, on a fixed set of vectors."""
