"""How often the predictive verdict fails the right model, and the naive one, on simulated literatures.

python -m benchmarks.checks [LITERATURES]
"""

import sys
from typing import Any

import numpy as np

from metadid_core.model import NAIVE
from metadid_core.results import Fit, live_fit, model_verdict, predictive
from tests.tables import literature, live

# The counts of did, did_change, rct and pp, and the settings. Every literature has a trend of −10%.
SCENARIOS: dict[tuple[int, ...], dict[str, Any]] = {
    (10, 0, 0, 0): {},
    (3, 0, 0, 9): {},
    (10, 0, 10, 10): {},
    (8, 4, 8, 8): {},
    (8, 4, 9, 9): {"scale": "absolute"},
    (40, 0, 40, 40): {},
}
LEVELS = (0.8, 0.9, 0.95, 0.99)


def fails(fit: Fit, **settings: Any) -> bool:
    fit = live_fit(fit.analysis.with_settings(**settings))
    replicated = predictive.replicated_effects(fit)
    checks = predictive.study_checks(fit, replicated), model_verdict.design_checks(fit, replicated)
    return model_verdict.predictive_verdict(fit, *checks)[0] is False


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 300
    print(f"Percentage of {count} literatures that fail")
    print(f"| did / change / rct / pp | Scale | {' | '.join(f'{x:.0%}' for x in LEVELS)} | Naive, 95% |")
    print(f"|---|---|{'--:|' * (len(LEVELS) + 1)}")
    for counts, settings in SCENARIOS.items():
        failed = []
        for seed in range(count):
            fit = live(literature(counts, seed=seed), baseline_imbalance="estimated", **settings)
            failed.append([*(fails(fit, interval=level) for level in LEVELS), fails(fit, **NAIVE)])
        shares = (f"{100 * share:.1f}" for share in np.mean(failed, axis=0))
        print(f"| {' | '.join([' / '.join(map(str, counts)), fit.settings.scale, *shares])} |", flush=True)


if __name__ == "__main__":
    main()
