"""The logic above the pool, which the widget and the terminal share."""
