"""Rows on a Dask cluster, and each estimator's graph over them."""
