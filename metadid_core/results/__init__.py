"""From a posterior to the numbers and sentences that answer the question."""
