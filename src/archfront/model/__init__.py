"""A trained model: its files, its predictions and its scores."""
