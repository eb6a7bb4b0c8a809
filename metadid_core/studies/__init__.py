"""From a file or a grid to checked studies."""
