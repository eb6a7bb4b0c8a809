"""The files in which RevMan and the Cochrane Library keep a review's analyses."""
