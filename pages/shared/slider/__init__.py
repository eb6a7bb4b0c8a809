"""The one slider, which is followed while it is dragged and can also be typed in."""
