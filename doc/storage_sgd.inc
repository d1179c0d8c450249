The memory of ``solver="sgd"`` mirrors ``SGDState`` in ``_s3vm/sgd/state.py``. It holds the support
vectors under each budget, and samples of past rows. A budget's ``packed_factor`` is the upper Cholesky
factor of its first vectors' ridged Gram matrix, row by row, with the diagonal inverted. It may be empty.
A past row's priority is its sample weight over a uniform random number.
