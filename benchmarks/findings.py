"""Processor time for the findings of a simulated review of 30 outcomes of 50 studies, with nothing cached.

python -m benchmarks.findings
"""

import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

from metadid_core.importing import to_dataset
from metadid_core.review import Review, saved
from pages.findings import outcomes_table
from pages.findings.outcomes_table import finding
from tests.tables import answered_review, review_table

OUTCOMES, REPEATS = 30, 3
FINDINGS = "Findings: counts, both estimates, cautions and whether each conclusion holds"
times: dict[str, list[float]] = defaultdict(list)


@contextmanager
def timed(what: str) -> Iterator[None]:
    start = time.process_time()
    yield
    times[what].append(time.process_time() - start)


def once(seed: int) -> None:
    data = to_dataset(review_table(OUTCOMES, (13, 4, 17, 16), seed))
    with timed("Splitting the table"):
        review = Review.from_data(data)
    review = answered_review(review)
    with timed(FINDINGS):
        findings = list(map(finding, review.outcomes))
        shown = [(outcomes_table.row(found, "fitting"), found.cautions) for found in findings]
    assert len(shown) == OUTCOMES and all(found.claim and found.studies == 50 for found in findings)
    with timed("… then every outcome's alternatives, which fill in"):
        for found in findings:
            found.robustness()
    with timed("Showing them all again"):
        shown = [(outcomes_table.row(found), found.cautions) for found in map(finding, review.outcomes)]
    with timed("Saving and reopening"):
        assert saved.loads(saved.dumps(review)) == review


if __name__ == "__main__":
    threadpool_limits(1)
    for repeat in range(REPEATS):
        once(100 * repeat)
    print("| Task | Measured | Target |\n|---|--:|--:|")
    for what, seconds in times.items():
        print(f"| {what} | {statistics.median(seconds):.2f} s | {'5 s' if what == FINDINGS else ''} |")
