"""A folder for each screen: `screen.py` lays it out, and the files beside it hold its parts and its own logic."""
