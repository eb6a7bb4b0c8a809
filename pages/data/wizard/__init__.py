"""From a reviewer's own sheet to a study table: `guess` a plan, let the user amend it, and `build` it."""
