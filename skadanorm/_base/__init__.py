"""What any estimator needs: parameters, progress, storage and threads."""
