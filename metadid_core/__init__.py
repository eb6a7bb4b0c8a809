"""Bayesian meta-analysis across study designs. See docs/api.md."""

import lazy_loader

__version__ = "0.1.0"

# The names are listed in __init__.pyi and loaded on first use, so that the command line starts at once.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

_R_FUNCTIONS = {
    "meta_did_general": "meta_did, which takes all of its options",
    "tidy": "fit.summary()",
    "validate_summary_data": "meta_did, which raises a DataError that lists every problem",
    "validate_individual_data": "meta_did, which raises a DataError that lists every problem",
}


def __getattr__(name: str) -> object:
    if name in _R_FUNCTIONS:
        # "from … import" would replace the message of an AttributeError with its own.
        raise ImportError(f"In place of R metadid's {name}, use {_R_FUNCTIONS[name]}.")
    return _load(name)
