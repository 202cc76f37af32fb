"""From a live model to a program that the compiler can read."""
