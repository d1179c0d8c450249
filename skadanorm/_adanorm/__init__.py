"""Stochastic AdaGrad-Norm on the logistic loss."""
