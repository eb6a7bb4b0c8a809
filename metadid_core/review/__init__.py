"""A user's review: its outcomes, the edits and answers that change them, and the saved file."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
