"""A slider that updates the screen while it is dragged, with a box for typing a value."""
