"""Results: the pooled effect, and the studies behind it."""
