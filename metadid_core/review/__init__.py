"""A user's review: its outcomes, the edits and answers that change them, and the saved file."""
