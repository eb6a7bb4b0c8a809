"""The Priors screen."""
