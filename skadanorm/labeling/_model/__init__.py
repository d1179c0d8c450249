"""The door through which `labeling` reaches the solver.

An `Index` builds the basis of a pool's rows, `Conditioned` conditions it on labels, and
its `classifier` is the SVM that follows that posterior.
"""
