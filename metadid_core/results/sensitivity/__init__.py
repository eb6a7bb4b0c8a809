"""Does the conclusion hold? Each module asks in one way, and answers with the live engine."""
