"""The summary of findings: a line for each outcome, with the certainty left to the authors."""

from collections.abc import Sequence

import pandas as pd

from metadid_core.results.study_results import model_i_squared, percent
from pages.export.document import CERTAINTY
from pages.findings.finding import OutcomeFinding

CAPTION = (
    "Summary of findings. Heterogeneity is the SD of true effects between studies, in the unit of the effect. "
    "“Conclusion” says whether the conclusion stated in the Methods holds, and in how many of the sensitivity "
    "analyses. If none was stated beforehand, the text tests the conclusion that the result suggests."
)


def findings_table(findings: Sequence[OutcomeFinding]) -> pd.DataFrame:
    """Build the report's summary of findings, with one row for each outcome."""
    levels = {finding.fit.units.level_name for finding in findings if finding.fit}
    interval = levels.pop() if len(levels) == 1 else ""
    rows = [
        [f"{finding.studies:,} ({finding.people})", *_results(finding, name_level=not interval)]
        for finding in findings
    ]
    headings = ["Studies (people)", f"Effect ({interval or 'interval'})", "Heterogeneity", "I²", "Conclusion"]
    table = pd.DataFrame(rows, columns=headings)
    table.insert(0, "Outcome", [f.name + (f" ({f.fit.units.name})" if f.fit else "") for f in findings])
    return table.assign(Certainty=[CERTAINTY if finding.fit else "" for finding in findings])


def _results(finding: OutcomeFinding, name_level: bool) -> list[str]:
    """Return an outcome's cells for the effect, heterogeneity, I² and conclusion."""
    if not (fit := finding.fit):
        return ["–", "–", "–", "Not analysed"]
    units, share = fit.units, model_i_squared(fit)
    tau = units.for_spread().center(fit.heterogeneity)
    effect = units.brief(fit.estimate()) + f", {units.level_name}" * name_level
    return [effect, tau, percent(share.value) if share else "–", _conclusion(finding)]


def _conclusion(finding: OutcomeFinding) -> str:
    """Say whether the stated conclusion holds in the main analysis, and in how many alternatives."""
    if not (finding.claim and (found := finding.robustness())):
        return "None stated beforehand"
    some = f"in {found.holding:,} of {found.tried:,} alternatives"
    return f"{'Holds' if finding.claim.holds else 'Does not hold'} in the main analysis; holds {some}"
