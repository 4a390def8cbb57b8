"""From a graph and a recipe to trained weights."""
