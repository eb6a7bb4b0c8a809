"""From a file or a DataFrame to a table of studies, asking about whatever is unclear."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
