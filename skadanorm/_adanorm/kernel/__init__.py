"""The compiled passes over the rows, and the values that they read and change."""
