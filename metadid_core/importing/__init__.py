"""From a sheet's cells to a table of studies: `propose_mapping` guesses, and `apply_mapping` follows the mapping."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
