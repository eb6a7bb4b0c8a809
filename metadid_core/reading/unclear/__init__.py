"""What a sheet leaves unclear, in its headings or in the columns that change what a row's numbers mean."""

from collections.abc import Collection, Sequence

import pandas as pd

from metadid_core.reading.interview import Interview
from metadid_core.reading.unclear import directions, effects, inclusion, labels, outcomes, scores, spreads
from metadid_core.reading.unclear.rows import SAMPLE, Rows
from metadid_core.studies.columns import OUTCOME, is_covariate

_MOST_LABELS = 300


def settle_rows(
    cells: pd.DataFrame,
    key: Sequence[str],
    own: Collection[str],
    interview: Interview,
    outcome: str | None = None,
) -> Rows:
    """The `key` columns should tell the rows apart, and the `own` columns play no known part.

    The column for the `outcome` is asked about, unless it is given.
    """
    labelled = [
        name for name in own if not is_covariate(name) and cells[name].head(SAMPLE).nunique() <= _MOST_LABELS
    ]
    cells = cells.assign(**{name: cells[name].astype("str").fillna("") for name in labelled})
    told = labels.found(cells, list(own))
    # With a key there is someone to ask, and a "Measure" may as well name outcomes as instruments.
    sure = [heading for name, heading in told.items() if not key or name != "measure"]
    others = [
        name
        for name in labelled
        if name not in sure and ("measure" not in told or outcomes.describes_rows(name))
    ]
    rows = inclusion.settle(Rows(cells, names={outcome: OUTCOME} if outcome else {}), labelled, interview)
    rows = outcomes.settle(rows, [*key, *sure] if key else (), others, interview)
    for settle in (directions.settle, effects.settle, scores.settle, spreads.settle):
        rows = settle(rows, labelled, interview)
    return labels.settle(rows, told, interview)
