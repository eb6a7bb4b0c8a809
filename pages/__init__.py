"""One short script a screen. They lay out; metadid_core computes."""
