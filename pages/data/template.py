"""The Excel template for a table of studies."""

import io

from metadid_core.studies import CELL_COUNTS, DESIGN_LABELS, DESIGNS, ROW_LABELS, USUAL, Design, columns

_OPTIONAL = ("randomised", *columns.CLUSTERING, "crossover", *CELL_COUNTS, "same_people")
_COLUMNS = (*USUAL[:2], *ROW_LABELS, *USUAL[2:], *_OPTIONAL)
_ROWS_TO_FILL = 500
# In the order of `required`: the sizes, then a mean and an SD for each observed cell.
_EXAMPLES: dict[Design, tuple[float, ...]] = {
    "did": (40, 42, 50.2, 10.1, 47.5, 10.8, 49.6, 9.7, 38.9, 10.4),
    "did_change": (35, 36, -2.4, 9.5, -10.8, 9.9),
    "rct": (60, 58, 46.8, 11.2, 39.5, 10.6),
    "pp": (25, 51.3, 9.4, 40.2, 10.9),
}
_GUIDE = {
    "The sheet": "Use a row for each study, or for each arm, measure and follow-up. Replace the made-up rows.",
    "Grey cells": "The row's design does not need these cells.",
    "study_id": "The study's name, such as its first author and year. Use the same name in all its rows.",
    "arm, measure": "The treatment and the instrument, if the study has several. Repeat a shared control group.",
    "follow_up": "Weeks from baseline. Leave it blank if not reported.",
    **{f"design: {design}": label for design, label in DESIGN_LABELS.items()},
    "design left blank": "The design is worked out from the cells that you fill in.",
    "n_control, n_treatment": "The number of people analysed in each group.",
    "mean_…, sd_…": "pre is before treatment, post is after, and change is after minus before.",
    "Standard errors": "Add a column such as se_post_control, and leave that SD blank.",
    "rho": "The correlation between a person's values before and after. Leave it blank if not reported.",
    "randomised": "Type yes if people were allocated to the groups at random.",
    "clusters_…, icc": "If whole schools or clinics were allocated: how many, and the intraclass correlation.",
    "crossover": "Type yes if the same people had both the treatment and the control.",
    "n_pre_…, n_post_…": "A group's size before and after, if these differ. Otherwise leave them blank.",
    "same_people": "Type no if different people were measured each time, as in a survey. A blank means yes.",
    "Your own columns": "Add any, such as dose or risk of bias. They can serve as covariates or filters.",
}


def template() -> bytes:
    """Return an Excel workbook to fill in, with a made-up row for each design and a sheet of instructions."""
    import xlsxwriter  # type: ignore[import-untyped]

    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        bold, text = book.add_format({"bold": True}), book.add_format({"num_format": "@"})
        unused = book.add_format({"bg_color": "#E7E7E7"})
        sheet = book.add_worksheet("Studies")
        sheet.write_row(0, 0, _COLUMNS, bold)
        sheet.freeze_panes(1, 2)
        sheet.set_column(0, 0, 36, text)
        sheet.data_validation(1, 1, _ROWS_TO_FILL, 1, {"validate": "list", "source": list(DESIGNS)})
        for at, column in enumerate(_COLUMNS[1:], 1):
            sheet.set_column(at, at, max(len(column) + 2, 11))
            idle = [design for design in DESIGNS if column not in columns.required(design)]
            if 0 < len(idle) < len(DESIGNS):
                rule = ",".join(f'$B2="{design}"' for design in idle)
                greyed = {"type": "formula", "criteria": f"=OR({rule})", "format": unused}
                sheet.conditional_format(1, at, _ROWS_TO_FILL, at, greyed)
        for row, (design, values) in enumerate(_EXAMPLES.items(), 1):
            sheet.write_row(row, 0, (f"Made-up {DESIGN_LABELS[design].lower()} study", design))
            for column, value in zip(columns.required(design), values, strict=True):
                sheet.write_number(row, _COLUMNS.index(column), value)

        guide = book.add_worksheet("How to fill it in")
        guide.set_column(0, 0, 24, bold)
        guide.set_column(1, 1, 110)
        for row, line in enumerate(_GUIDE.items()):
            guide.write_row(row, 0, line)
    return buffer.getvalue()
