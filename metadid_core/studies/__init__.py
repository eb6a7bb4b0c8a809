"""The table of studies: its columns, how its text is parsed, and the checks that turn rows into comparisons."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
