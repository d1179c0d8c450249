"""The budgeted semi-supervised SVM by stochastic subgradient descent."""
