"""How rows become coordinates, and the distances between them."""
