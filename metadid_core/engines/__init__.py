"""Two ways to the same posterior: Stan and NumPy."""
