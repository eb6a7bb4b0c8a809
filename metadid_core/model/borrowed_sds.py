"""An SD that was borrowed from other studies is a guess, which a setting can make larger or smaller."""

from dataclasses import replace

from metadid_core.studies.study import Study


def with_scaled_sds(study: Study, factor: float) -> Study:
    """Return the row with each of its borrowed SDs multiplied by `factor`."""
    for column in study.borrowed:
        _, time, group = column.split("_")
        arm = getattr(study, group)
        cell = getattr(arm, time)
        study = replace(study, **{group: replace(arm, **{time: replace(cell, sd=cell.sd * factor)})})
    return study
