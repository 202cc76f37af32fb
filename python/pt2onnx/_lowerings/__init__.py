"""Lowerings written in Python, in each of the forms that PyTorch has for them."""
