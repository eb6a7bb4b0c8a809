"""For checks that apply only when a sentence is said. Each must apply at least once, or the test fails."""

import re

from tests.results.random_fits import random_fit


def for_every(seeds):
    """Make one test of `check(seed, find)`, where `find(pattern, text)` is `re.search`.

    The test fails if a pattern is found for no seed. Otherwise rewording a sentence would silently end its check.
    """

    def as_test(check):
        def test():
            sought, found = set(), set()

            def find(pattern, text):
                sought.add(pattern)
                if match := re.search(pattern, text):
                    found.add(pattern)
                return match

            for seed in seeds:
                try:
                    check(seed, find)
                except Exception as error:
                    error.add_note(f"The case was {seed}.")
                    raise
            assert sought == found, f"No sentence matched {sought - found}, so nothing was checked there."

        return test

    return as_test


def for_every_fit(seeds, *makers):
    """Likewise for `check(fit, find)`, with each seed's random fit and the fit that each of `makers` returns."""

    def as_test(check):
        def check_case(case, find):
            check(case() if case in makers else random_fit(case), find)

        return for_every([*seeds, *makers])(check_case)

    return as_test
