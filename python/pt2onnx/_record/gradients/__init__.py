"""Gradients that the model takes in its forward pass."""
