"""From numbers to words: units, headlines, notes and verdicts."""
