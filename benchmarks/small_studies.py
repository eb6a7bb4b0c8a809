"""The test of asymmetry and the adjusted estimate, on simulated literatures with small uncontrolled studies.

python -m benchmarks.small_studies [LITERATURES]
"""

import sys

import pandas as pd

from metadid_core import meta_did
from metadid_core.results import LEVEL, egger_test, funnel
from tests.tables import published

# The scale, the true effect, and the chance that a study without a significant fall is published.
SCENARIOS = [
    ("relative", -0.05, 1.0),
    ("smd", -0.3, 1.0),
    ("relative", -0.05, 0.1),
    ("relative", -0.05, 0.02),
    ("smd", -0.05, 0.02),
    ("relative", 0.0, 0.0),
]


def trial(scale: str, effect: float, survival: float, seed: int) -> dict[str, float]:
    fit = meta_did(published(effect, survival, seed), engine="live", scale=scale)
    studies, truth = funnel(fit), effect / 0.3 if scale == "smd" else effect
    own, adjusted = fit.estimate(), studies.adjusted
    misses = own.value - truth, adjusted.value - truth
    return {
        "Check fires": studies.asymmetric,
        "Egger's test fires": egger_test(fit).p < LEVEL,
        "Adjusted is nearer": abs(misses[1]) < abs(misses[0]),
        "Main holds truth": own.lower < truth < own.upper,
        "Adjusted holds truth": adjusted.lower < truth < adjusted.upper,
        "Main error": abs(misses[0]),
        "Adjusted error": abs(misses[1]),
    }


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    for row, (scale, effect, survival) in enumerate(SCENARIOS):
        means = pd.DataFrame(trial(scale, effect, survival, seed) for seed in range(count)).mean()
        if not row:
            print(f"| Scale | Effect | Published if not significant | {' | '.join(means.index)} |")
            print(f"|---|{'--:|' * (len(means) + 2)}")
        cells = [f"{x:.3f}" if name.endswith("error") else f"{x:.0%}" for name, x in means.items()]
        print(f"| {scale} | {effect:.0%} | {survival:.0%} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
