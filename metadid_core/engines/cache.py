"""A bounded cache that all of a server's users share."""

from collections.abc import Callable
from threading import Condition
from typing import Any, ParamSpec, TypeVar, cast

from cachetools import LRUCache, cached

P = ParamSpec("P")
R = TypeVar("R")


def memo(
    maxsize: int, *, weigh: Callable[[Any], int] | None = None, maxbytes: int = 100_000_000
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Keep the last `maxsize` results of a function of hashable arguments.

    Identical calls made at the same moment are computed once, and an exception is never kept.
    With `weigh`, which gives a result's size in bytes, the results also total at most `maxbytes`.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        cache = bounded_cache(maxsize, weigh or (lambda _: 0), maxbytes)
        return cast(Callable[P, R], cached(cache, condition=Condition())(function))

    return decorate


def is_kept(function: Any, *arguments: object) -> bool:
    """Whether a function decorated with `memo` has a cached result for these arguments."""
    return function.cache_key(*arguments) in function.cache


def bounded_cache(maxsize: int, weigh: Callable[[Any], int], maxbytes: int) -> LRUCache[Any, Any]:
    """Return an LRU cache of at most `maxsize` entries and `maxbytes` bytes, as measured by `weigh`."""
    # Charging every entry at least an equal share bounds the count as well as the bytes.
    return LRUCache(maxbytes, getsizeof=lambda value: max(weigh(value), maxbytes // maxsize))
