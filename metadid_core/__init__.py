"""Bayesian meta-analysis across study designs. See docs/api.md."""

import lazy_loader

__version__ = "0.1.0"

# The names are listed in __init__.pyi and loaded on first use, so that the command line starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
