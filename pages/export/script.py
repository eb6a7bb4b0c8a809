"""A Python script that repeats an analysis through the public API. The user's text appears only as `repr`."""

from collections.abc import Sequence
from typing import Any

from metadid_core import __version__
from metadid_core.importing.load import to_frame
from metadid_core.model.distributions import Prior
from metadid_core.model.settings import SamplerSettings, label
from metadid_core.results.fit import Fit
from metadid_core.studies import tables
from metadid_core.studies.columns import ROW_LABELS, STANDARD

_STAN_ONLY = set(SamplerSettings.model_fields) - {"engine", "seed"}


def script(*fits: Fit) -> str:
    """A review's several fits are gathered in `fits`, by outcome."""
    families = sorted({prior.family for fit in fits for prior in fit.settings.priors.chosen().values()})
    imports = sorted(["meta_did", *families, *(["set_priors"] if families else [])])
    lines = [
        f'"""Repeats an analysis made with metadid-dashboard {__version__}.',
        "",
        "With that release installed, run: python analysis.py",
        '"""',
        "",
        "import sys",
        "",
        "import pandas as pd",
        "",
        f"from metadid_core import {', '.join(imports)}",
        "",
        *(_several(fits) if len(fits) > 1 else _fitting(fits[0], "fit")),
        'if __name__ == "__main__":',
        '    sys.stdout.reconfigure(errors="replace")  # for names that the terminal cannot show',
    ]
    printing = ["    print(fit)", "    print(fit.summary().to_string(index=False))"]
    if len(fits) > 1:
        heading = '    print("===", outcome, "===")'
        printing = [
            "    for outcome, fit in fits.items():",
            *(f"    {line}" for line in (heading, *printing)),
        ]
    lines += printing
    return "\n".join(lines) + "\n"


def _several(fits: Sequence[Fit]) -> list[str]:
    each = (line for fit in fits for line in _fitting(fit, f"fits[{fit.settings.outcome!r}]"))
    return ["fits = {}", "", *each]


def _fitting(fit: Fit, variable: str) -> list[str]:
    settings = (f"    {line}" for line in _settings(fit))
    return [*_data(fit), "", f"{variable} = meta_did(", "    summary_data=studies,", *settings, ")", ""]


def _data(fit: Fit) -> list[str]:
    data, settings = fit.analysis.data, fit.settings
    needed = {
        *STANDARD,
        *ROW_LABELS,
        *settings.effect_columns,
        *settings.trend_columns,
    }
    # Labels stay as typed, so that the rows keep the ids by which some are left out.
    labels = {name: tables.column(data.table, name) for name in ROW_LABELS}
    studies = [place.part_of or place.id for place in tables.places(data.table)]
    frame = to_frame(data).assign(study_id=studies, **labels)
    frame = frame.loc[[any(map(str.strip, row)) for row in data.table.rows]]
    frame = frame.astype(object).where(frame.notna() & frame.ne(""), None)
    names = [name for name in frame.columns if name in needed and frame[name].notna().any()]
    lines = [
        "columns = [",
        *(f"    {repr(names[at : at + 4])[1:-1]}," for at in range(0, len(names), 4)),
        "]",
        *_listing("rows", frame[names].to_numpy().tolist()),
        "studies = pd.DataFrame(rows, columns=columns)",
    ]
    if individual := [study.id for study in fit.model.studies if study.individual]:
        lines += [
            "# These rows summarise individual-level data, as the model itself would.",
            *_listing('studies.attrs["individual"]', individual),
        ]
    if own := [name for name in names if name not in STANDARD]:
        lines += _listing('studies.attrs["covariates"]', own)
    if notes := [note.text for note in data.notes if note.study not in settings.exclude]:
        lines += _listing('studies.attrs["notes"]', notes)
    return lines


def _listing(name: str, items: list[Any]) -> list[str]:
    return [f"{name} = [", *(f"    {item!r}," for item in items), "]"]


def _settings(fit: Fit) -> list[str]:
    """All of them, so that the script does not lean on defaults. The engine is the one that was used."""
    engine, lines = fit.posterior.engine, []
    for name, value in fit.settings.replace(engine=engine):
        if name == "priors":
            if chosen := value.chosen():
                lines += ["priors=set_priors(", *(f"    {n}={_call(p)}," for n, p in chosen.items()), "),"]
        elif engine == "stan" or name not in _STAN_ONLY:
            lines.append(f"{name}={list(value) if isinstance(value, tuple) else value!r},  # {label(name)}")
    return lines


def _call(prior: Prior) -> str:
    return f"{prior.family}({', '.join(f'{name}={value!r}' for name, value in prior if name != 'family')})"
