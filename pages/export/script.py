"""A Python script that repeats an analysis through the public API. The user's text appears only as `repr`."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import compress
from typing import Any

import metadid_core
from metadid_core.importing import to_frame
from metadid_core.model import Prior, SamplerSettings, label
from metadid_core.results import Fit, funnel, risk_of_bias
from metadid_core.results.sensitivity.tipping import tipping_settings
from metadid_core.studies import ROW_LABELS, STANDARD, Table, by_study, tables
from pages.export.figures import MANY_STUDIES
from pages.export.subject import ExportedOutcome

_STAN_ONLY = set(SamplerSettings.model_fields) - {"engine", "seed"}
# What the script may use, by the module from which it is imported.
_IMPORTS = {
    "metadid_core": "FitError check_model classical_meta_analysis compare_methods egger_test model_i_squared "
    "subgroup_effects meta_did set_priors cauchy gamma lkj lognormal normal",
    "metadid_core.model": "Scenario Settings",
    "metadid_core.results": "funnel",
    "metadid_core.results.sensitivity.influence": "leave_one_out",
    "metadid_core.results.sensitivity.overview": "overview",
    "metadid_core.results.sensitivity.scenarios": "fit_scenarios",
    "metadid_core.results.sensitivity.tipping": "tipping_point",
}


def script(*subjects: ExportedOutcome) -> str:
    """Write a script that refits each outcome and prints the results that the report states.

    The script leaves the fit in `fit`, or several outcomes' fits in the dictionary `fits`.
    """
    setup, printing = ["fits = {}", ""] * (len(subjects) > 1), []
    for own in subjects:
        variable = f"fits[{own.fit.settings.outcome!r}]" if len(subjects) > 1 else "fit"
        settings = (f"    {line}" for line in _settings(own.fit))
        setup += [*_data(own), "", f"{variable} = meta_did(", "    summary_data=studies,", *settings, ")", ""]
        if len(subjects) > 1:
            printing += ["", f"fit = {variable}", 'print("===", fit.settings.outcome, "===")']
        printing += _printing(own)
    used = set(re.findall(r"(\w+)[(.:]", "\n".join([*setup, *printing])))
    imports = {module: used.intersection(names.split()) for module, names in _IMPORTS.items()}
    lines = [
        f'"""Repeats an analysis made with metadid-dashboard {metadid_core.__version__}.',
        "",
        "With that release installed, run: python analysis.py",
        '"""',
        "",
        "import sys",
        "",
        "import pandas as pd",
        "",
        *(f"from {module} import {', '.join(sorted(names))}" for module, names in imports.items() if names),
        "",
        *setup,
        'if __name__ == "__main__":',
        '    sys.stdout.reconfigure(errors="replace")  # for names that the terminal cannot show',
        *(f"    {line}".rstrip() for line in printing),
    ]
    return "\n".join(lines) + "\n"


def _printing(subject: ExportedOutcome) -> Iterator[str]:
    """Yield the lines that print one outcome's results, in the order of the report."""
    fit, count = subject.fit, len(by_study(subject.fit.model.studies))
    yield "print(fit)"
    if fit.units.display.log_axis:
        yield f'print("Unrounded effects below are logarithms of the {fit.units.name}, so 0 means no effect.")'
    yield "print(fit.summary().to_string(index=False))"
    yield 'print("I²:", model_i_squared(fit))  # plain numbers are unrounded, and 0.33 means 33%'
    for found in subject.subgroupings:
        call = f"subgroup_effects(fit, {found.column!r}, cut={subject.work.forest.cut!r})"
        yield f"print({call}.table().to_string(index=False))"
    yield from (
        "print(classical_meta_analysis(fit))",
        "try:",
        "    comparison = compare_methods(fit)",
        "except FitError:",
        '    print("The naive model could not be fitted.")',
        "else:",
        "    for method, effect in comparison.estimates.items():",
        '        print(f"{method}: {comparison.units.full(effect)}")',
        '    print("Naive minus pooled:", comparison.gap)',
        "print(overview(fit).table().to_string(index=False))",
    )
    if 1 < count <= MANY_STUDIES:
        yield "print(leave_one_out(fit).verdict)"
    for setting in tipping_settings(fit) if count <= MANY_STUDIES else ():
        yield f"print(tipping_point(fit, setting={setting!r}).verdict)"
    if subject.work.scenarios:
        yield "scenarios = ["
        for scenario in subject.work.scenarios:
            exclude = _in_script(fit.analysis.data.table, scenario.settings.exclude)
            settings = scenario.settings.replace(exclude=exclude).model_dump(mode="json")
            yield f"    Scenario({scenario.name!r}, Settings.model_validate({settings!r})),"
        yield from ("]", "print(fit_scenarios(fit, scenarios).table().to_string(index=False))")
    yield "if asymmetry := funnel(fit).asymmetry:"
    yield '    print(f"Funnel asymmetry: t = {asymmetry.t:.2f}, p = {asymmetry.p:.3f}")'
    yield from ["print(egger_test(fit))"] * (not funnel(fit).too_few)
    yield "print(check_model(fit)[1])"


def _data(subject: ExportedOutcome) -> list[str]:
    """Return the lines that build the DataFrame `studies`, with only the columns that the analyses use."""
    fit = subject.fit
    every = [fit.settings, *(scenario.settings for scenario in subject.work.scenarios)]
    data, settings = fit.analysis.data, fit.settings
    needed = {
        *STANDARD,
        *ROW_LABELS,
        *(column for own in every for column in (*own.effect_columns, *own.trend_columns)),
        *(domain.name for domain in risk_of_bias.domains(fit.analysis)),
        *(found.column for found in subject.subgroupings),
    }
    # Labels stay as typed, so that the rows keep the ids by which some are left out.
    frame = to_frame(data).loc[_filled(data.table)].assign(**tables.by_column(_identities(data.table)))
    frame = frame.astype(object).where(frame.notna() & frame.ne(""), None)
    names = [name for name in frame.columns if name in needed and frame[name].notna().any()]
    lines = [
        "columns = [",
        *(f"    {repr(names[at : at + 4])[1:-1]}," for at in range(0, len(names), 4)),
        "]",
        *_listing("rows", frame[names].to_numpy().tolist()),
        "studies = pd.DataFrame(rows, columns=columns)",
    ]
    if individual := _in_script(data.table, (row.id for row in fit.model.studies if row.individual)):
        lines += [
            "# These rows summarise individual-level data, as the model itself would.",
            *_listing('studies.attrs["individual"]', individual),
        ]
    if own := [name for name in names if name not in STANDARD]:
        lines += _listing('studies.attrs["covariates"]', own)
    if notes := [note.text for note in data.notes if note.study not in settings.exclude]:
        lines += _listing('studies.attrs["notes"]', notes)
    return lines


def _identities(table: Table) -> Table:
    """Return the name and labels of each row that is not blank. A row without a name is called by its id."""
    names = [name or row for name, row in zip(tables.typed_names(table), tables.names(table), strict=True)]
    whole = tables.from_columns({"study_id": names} | {c: tables.column(table, c) for c in ROW_LABELS})
    return Table(whole.columns, tuple(compress(whole.rows, _filled(table))))


def _filled(table: Table) -> list[bool]:
    """Return whether each row has any text. `meta_did` drops the rows that have none."""
    return [any(map(str.strip, row)) for row in table.rows]


def _in_script(table: Table, ids: Iterable[str]) -> list[str]:
    """Return these rows' ids in the script, where the row number in a repeated name's id does not count blank rows."""
    old = compress(tables.names(table), _filled(table))
    new = dict(zip(old, tables.names(_identities(table)), strict=True))
    return [new.get(row, row) for row in ids]


def _exclusions(fit: Fit) -> list[str]:
    """Name the excluded rows, adding its number to any that `meta_did` would take for all the rows of a name."""
    table = fit.analysis.data.table
    studies = tables.study_names(_identities(table))
    ids, sizes = list(studies), Counter(studies.values())
    return [
        f"{row} (row {ids.index(row) + 1})" if sizes[tables.canonical(row)] > 1 else row
        for row in _in_script(table, fit.settings.exclude)
    ]


def _listing(name: str, items: list[Any]) -> list[str]:
    """Return the lines that assign a list to a name, with one item per line."""
    return [f"{name} = [", *(f"    {item!r}," for item in items), "]"]


def _settings(fit: Fit) -> list[str]:
    """Return every setting as an argument of `meta_did`, so that the script does not depend on defaults."""
    engine, lines = fit.posterior.engine, []
    for name, value in fit.settings.replace(engine=engine, exclude=_exclusions(fit)):
        if name == "priors":
            if chosen := value.chosen():
                lines += ["priors=set_priors(", *(f"    {n}={_call(p)}," for n, p in chosen.items()), "),"]
        elif engine == "stan" or name not in _STAN_ONLY:
            lines.append(f"{name}={list(value) if isinstance(value, tuple) else value!r},  # {label(name)}")
    return lines


def _call(prior: Prior) -> str:
    """Return the Python expression that creates a prior."""
    return f"{prior.family}({', '.join(f'{name}={value!r}' for name, value in prior if name != 'family')})"
