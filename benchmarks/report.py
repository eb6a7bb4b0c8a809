"""How long a Word report takes, from a finished fit of simulated studies.

python -m benchmarks.report
"""

import time

from pages.export.document import to_word
from pages.export.report import report
from pages.export.subject import ExportedOutcome
from tests.tables import literature, live

# With the most studies that are each left out, the most that are listed, and the most that are allowed.
COUNTS = (12, 150, 600, 5000)


def main() -> None:
    print("| Studies | On the clock | Processor, without the drawing |\n|--:|--:|--:|")
    for count in COUNTS:
        subject = ExportedOutcome(
            live(literature((count - 2 * (count // 3), 0, count // 3, count // 3), n=(20, 80)))
        )
        clock, processor = time.perf_counter(), time.process_time()
        to_word(report(subject))
        clock, processor = time.perf_counter() - clock, time.process_time() - processor
        print(f"| {count:,} | {clock:.0f} s | {processor:.0f} s |", flush=True)


if __name__ == "__main__":
    main()
