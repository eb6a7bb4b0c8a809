"""From checked studies and settings to a likelihood and its priors."""
