"""The default solver, which works on a sketch of the rows."""
