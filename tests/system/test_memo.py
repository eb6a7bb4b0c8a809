from concurrent.futures import ThreadPoolExecutor

import pytest

from metadid_core.engines import memo
from tests.system.stand_ins import until


def test_simultaneous_identical_calls_are_computed_once():
    calls, callers = [], []

    @memo(4)
    def slow(x):
        calls.append(x)
        until(lambda: len(callers) == 10)
        return 2 * x

    def call(x):
        callers.append(x)
        return slow(x)

    with ThreadPoolExecutor(10) as pool:
        assert list(pool.map(call, [1, 2] * 5)) == [2, 4] * 5
    assert sorted(calls) == [1, 2]


def test_an_exception_is_not_kept():
    divisors = [1, 0]
    divide = memo(4)(lambda x: x / divisors.pop())
    with pytest.raises(ZeroDivisionError):
        divide(3)
    assert divide(3) == 3


@pytest.mark.parametrize(
    ("sizes", "computed"),
    [
        ([1, 2, 3, 1], [1, 2, 3]),
        ([1, 2, 3, 4, 1], [1, 2, 3, 4, 1]),
        ([500, 600, 500], [500, 600, 500]),
        ([1, 5000, 5000, 1], [1, 5000, 5000]),
    ],
    ids=["within both", "too many", "too heavy together", "too heavy alone"],
)
def test_is_bounded_in_number_and_bytes(sizes, computed):
    calls = []

    @memo(3, weigh=len, maxbytes=1000)
    def block(size):
        calls.append(size)
        return bytes(size)

    assert [len(block(size)) for size in sizes] == sizes
    assert calls == computed
