"""Data in, Altair chart out. Field names are fixed; the user's text is only ever a value or a title."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
