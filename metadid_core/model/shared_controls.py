"""Rows that compare several treatments with one control group."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from metadid_core.studies.study import Study


def sharing(studies: Sequence[Study]) -> list[list[Study]]:
    """Sets of studies whose control arms have the same n, means and SDs."""
    groups = defaultdict(list)
    for study in studies:
        if study.design != "pp" and not study.reported:
            arm = study.control
            numbers = [x for cell in (arm.pre, arm.post, arm.change) for x in (cell.mean, cell.sd)]
            groups[tuple(None if math.isnan(x) else x for x in (arm.n, *numbers))].append(study)
    return [group for group in groups.values() if len(group) > 1]


def split_shared_controls(studies: Sequence[Study]) -> tuple[Study, ...]:
    """Divide each shared control's n among its rows, so that its people count once."""
    share = {study.id: max(study.control.n / len(group), 2) for group in sharing(studies) for study in group}
    return tuple(
        replace(study, control=replace(study.control, n=share[study.id])) if study.id in share else study
        for study in studies
    )
