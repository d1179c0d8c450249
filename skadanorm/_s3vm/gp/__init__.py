"""A Gaussian-process classifier on kernels that the unlabeled rows suggest."""
