"""How often the 90% interval holds the true log ratio, and its bias, in simulated reviews of mixed designs.

python -m benchmarks.ratios [REVIEWS] [SCENARIO …]
"""

import sys
from typing import Any

import numpy as np
import pandas as pd

from metadid_core import meta_did, simulate_ratios

COUNTS = {"did": 8, "rct": 6, "pp": 8}
TRUTH = {"true_effect": -0.4, "true_imbalance": 0.1, "sigma_imbalance": 0.1}
RARE = {"baseline": 0.02, "sigma_baseline": 0.25}
# Risks near 90% leave little room for a risk ratio to vary.
SMALL_RATIOS = {
    "true_effect": -0.1,
    "sigma_effect": 0.04,
    "true_trend": -0.03,
    "sigma_trend": 0.02,
    "true_imbalance": 0.02,
    "sigma_imbalance": 0.02,
    "sigma_baseline": 0.03,
}
SCENARIOS: list[tuple[str, str, dict[str, Any]]] = [
    ("ratio_of_means", "Groups of 50 to 400", {}),
    ("ratio_of_means", "Groups of 5 to 30", {"n": (5, 30)}),
    ("ratio_of_means", "With change scores", {"counts": {"did": 4, "did_change": 6, "rct": 6, "pp": 6}}),
    ("odds_ratio", "Risks near 20%", {}),
    ("odds_ratio", "Risks of 1 to 3%", RARE),
    ("odds_ratio", "Risks near 90%", {"baseline": 0.9}),
    ("risk_ratio", "Risks near 20%", {}),
    ("risk_ratio", "Risks of 1 to 3%", RARE),
    ("risk_ratio", "Risks near 90%", {"baseline": 0.9, **SMALL_RATIOS}),
    ("rate_ratio", "10 to 80 events a cell", {}),
    ("rate_ratio", "1 to 8 events a cell", RARE),
    ("rate_ratio", "4 times the Poisson variance", {"dispersion": 4}),
    ("rate_ratio", "10 times the Poisson variance", {"dispersion": 10}),
]


def one_review(number: int, seed: int) -> dict[str, float]:
    scale, _, changes = SCENARIOS[number]
    arguments = {"counts": COUNTS} | TRUTH | changes
    table = simulate_ratios(scale=scale, seed=1000 * seed + number, **arguments).drop(columns="true_effect")
    found = meta_did(table, scale=scale, engine="live", interval=0.9, seed=seed).estimate()
    truth = arguments["true_effect"]
    return {"holds": found.lower <= truth <= found.upper, "error": found.value - truth}


def main() -> None:
    count, *chosen = [int(word) for word in sys.argv[1:]] or [1000]
    print("| Scale | Scenario | Holds the truth | Bias (standard error) |\n|---|---|--:|--:|")
    for number in chosen or range(len(SCENARIOS)):
        found = pd.DataFrame((one_review(number, seed) for seed in range(count)), dtype=float)
        scale, name, _ = SCENARIOS[number]
        bias = f"{found['error'].mean():+.3f} ({found['error'].std() / np.sqrt(count):.3f})"
        print(f"| `{scale}` | {name} | {100 * found['holds'].mean():.1f} | {bias} |", flush=True)


if __name__ == "__main__":
    main()
