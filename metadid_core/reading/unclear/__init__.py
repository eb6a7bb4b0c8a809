"""What a sheet leaves unclear, in its headings or in the columns that change what a row's numbers mean."""

from collections.abc import Collection, Sequence

import pandas as pd

from metadid_core.reading.interview import Interview
from metadid_core.reading.unclear import directions, effects, inclusion, labels, outcomes, scores, spreads
from metadid_core.reading.unclear.rows import SAMPLE, Rows
from metadid_core.studies.columns import is_covariate

_MOST_LABELS = 300


def settle_rows(cells: pd.DataFrame, key: Sequence[str], own: Collection[str], interview: Interview) -> Rows:
    """The `key` columns should tell the rows apart, and the `own` columns play no known part."""
    labelled = [
        name for name in own if not is_covariate(name) and cells[name].head(SAMPLE).nunique() <= _MOST_LABELS
    ]
    cells = cells.assign(**{name: cells[name].astype("str").fillna("") for name in labelled})
    told = labels.found(cells, list(own))
    # Instruments may yet be of several outcomes, if another column says so.
    key = [*key, *(heading for name, heading in told.items() if key and name != "measure")]
    others = [
        name
        for name in labelled
        if name not in told.values() and ("measure" not in told or outcomes.describes_rows(name))
    ]
    rows = outcomes.settle(inclusion.settle(Rows(cells), labelled, interview), key, others, interview)
    for settle in (directions.settle, effects.settle, scores.settle, spreads.settle):
        rows = settle(rows, labelled, interview)
    return labels.settle(rows, told, interview)
