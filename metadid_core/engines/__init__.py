"""The two engines, and the machinery that gets Stan and runs it in the background."""
