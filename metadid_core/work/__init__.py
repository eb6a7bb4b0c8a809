"""A user's work on one review: its edits, its answers and its saved file."""
