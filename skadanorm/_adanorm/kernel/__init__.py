"""The compiled loops. They check no bounds."""
