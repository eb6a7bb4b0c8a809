"""The Excel templates for a table of studies."""

import io
from collections.abc import Mapping
from typing import NamedTuple

from metadid_core.studies import CELL_COUNTS, DESIGN_LABELS, ROW_LABELS, USUAL, Design, columns

_ROWS_TO_FILL = 500
_ALLOCATION = ("randomised", *columns.CLUSTERING)


class Template(NamedTuple):
    """A kind of template: its columns, and for each design a made-up value for every column that it needs."""

    columns: tuple[str, ...]
    examples: Mapping[Design, Mapping[str, float]]


def _of_means(design: Design, *values: float) -> dict[str, float]:
    """The values are the sizes, then a mean and an SD for each observed cell."""
    return dict(zip(columns.required(design), values, strict=True))


def _of_events(usual: tuple[str, ...], total: str, size: int) -> Template:
    """A template whose events are out of the columns that begin with `total`, each of this `size`."""
    counts = dict(zip(columns.EVENTS, (30, 28, 33, 17), strict=True))
    examples: dict[Design, dict[str, float]] = {"did": {}, "rct": {}, "pp": {}}
    for shift, (design, cells) in enumerate(examples.items()):
        for name in columns.required_events(design):
            cells |= {name: counts[name] + 3 * shift, name.replace("events", total): size}
    return Template((*usual[:2], *ROW_LABELS, *usual[2:], *_ALLOCATION), examples)


TEMPLATES = {
    "Means": Template(
        (*USUAL[:2], *ROW_LABELS, *USUAL[2:], *_ALLOCATION, "crossover", *CELL_COUNTS, "same_people"),
        {
            "did": _of_means("did", 40, 42, 50.2, 10.1, 47.5, 10.8, 49.6, 9.7, 38.9, 10.4),
            "did_change": _of_means("did_change", 35, 36, -2.4, 9.5, -10.8, 9.9),
            "rct": _of_means("rct", 60, 58, 46.8, 11.2, 39.5, 10.6),
            "pp": _of_means("pp", 25, 51.3, 9.4, 40.2, 10.9),
        },
    ),
    "People with an event": _of_events(columns.USUAL_RISKS, "n", 200),
    "Events and exposure": _of_events(columns.USUAL_RATES, "exposure", 9000),
}
_GUIDE = {
    "The sheet": "Use a row for each study, or for each arm, measure and follow-up. Replace the made-up rows.",
    "Grey cells": "The row's design does not need these cells.",
    "study_id": "The study's name, such as its first author and year. Use the same name in all its rows.",
    "arm, measure": "The treatment and the instrument, if the study has several. Repeat a shared control group.",
    "follow_up": "Weeks from baseline. Leave it blank if not reported.",
    **{f"design: {design}": label for design, label in DESIGN_LABELS.items()},
    "design left blank": "The design is worked out from the cells that you fill in.",
    "randomised": "Type yes if people were allocated to the groups at random.",
    "clusters_…, icc": "If whole schools or clinics were allocated: how many, and the intraclass correlation.",
    "Your own columns": "Add any, such as dose or risk of bias. They can serve as covariates or filters.",
}
#: The instructions of each template, which follow those of them all.
_OWN_GUIDES = {
    "Means": {
        "n_control, n_treatment": "The number of people analysed in each group.",
        "mean_…, sd_…": "pre is before treatment, post is after, and change is after minus before.",
        "Standard errors": "Add a column such as se_post_control, and leave that SD blank.",
        "rho": "The correlation between a person's values before and after. Leave it blank if not reported.",
        "crossover": "Type yes if the same people had both the treatment and the control.",
        "n_pre_…, n_post_…": "A group's size before and after, if these differ. Otherwise leave them blank.",
        "same_people": "Type no if different people were measured each time, as in a survey. A blank means yes.",
    },
    "People with an event": {
        "events_…": "The number of people with the event, before (pre) or after (post). Type 0 for none.",
        "n_…": "The number of people in that group at that time.",
    },
    "Events and exposure": {
        "events_…": "The number of events, before (pre) or after (post). Type 0 for none.",
        "exposure_…": "The time or amount at risk, such as patient-days. Leave it blank if it is always the same.",
    },
}


def template(kind: str = "Means") -> bytes:
    """Return an Excel workbook to fill in, with a made-up row for each design and a sheet of instructions."""
    import xlsxwriter  # type: ignore[import-untyped]

    headings, examples = TEMPLATES[kind]
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        bold, text = book.add_format({"bold": True}), book.add_format({"num_format": "@"})
        unused = book.add_format({"bg_color": "#E7E7E7"})
        sheet = book.add_worksheet("Studies")
        sheet.write_row(0, 0, headings, bold)
        sheet.freeze_panes(1, 2)
        sheet.set_column(0, 0, 36, text)
        sheet.data_validation(1, 1, _ROWS_TO_FILL, 1, {"validate": "list", "source": list(examples)})
        for at, column in enumerate(headings[1:], 1):
            sheet.set_column(at, at, max(len(column) + 2, 11))
            idle = [design for design in examples if column not in examples[design]]
            if 0 < len(idle) < len(examples):
                rule = ",".join(f'$B2="{design}"' for design in idle)
                greyed = {"type": "formula", "criteria": f"=OR({rule})", "format": unused}
                sheet.conditional_format(1, at, _ROWS_TO_FILL, at, greyed)
        for row, (design, values) in enumerate(examples.items(), 1):
            sheet.write_row(row, 0, (f"Made-up {DESIGN_LABELS[design].lower()} study", design))
            for column, value in values.items():
                sheet.write_number(row, headings.index(column), value)

        guide = book.add_worksheet("How to fill it in")
        guide.set_column(0, 0, 24, bold)
        guide.set_column(1, 1, 110)
        for row, line in enumerate((_GUIDE | _OWN_GUIDES[kind]).items()):
            guide.write_row(row, 0, line)
    return buffer.getvalue()
