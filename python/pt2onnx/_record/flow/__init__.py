"""Turns Python's branches and loops on sizes and values into the program's own."""
