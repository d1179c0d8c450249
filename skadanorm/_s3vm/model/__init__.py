"""What both solvers are given and return: settings, state and the fitted function."""
