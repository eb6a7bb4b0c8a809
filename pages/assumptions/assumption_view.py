"""The chart and sentences that update while an assumption's slider moves."""

from metadid_core.charts import Curve, Window, density_chart, paths_chart, style
from metadid_core.model import ASSUMPTION_CONTROLS, NAIVE, average_study, disabled_reason
from metadid_core.results import Fit, baseline_fit, variant
from pages.shared import fit_sentences
from pages.shared.slider.live_view import LiveView, headline


def picture(fit: Fit) -> LiveView:
    """Return the headline, the notes and a chart of the posterior beside that of the default assumptions."""
    default = baseline_fit(fit, ASSUMPTION_CONTROLS)
    curves = [Curve("Your assumptions", fit.marginal())]
    notes = [f"The shaded part is the {fit.units.level_name}.", fit_sentences.pooled_meaning(fit)]
    if fit.settings.reset(ASSUMPTION_CONTROLS) != fit.settings and default is not fit:
        curves.append(Curve("Default assumptions", default.marginal(), style.GREY, ghost=True))
        notes.append(f"The default assumptions give {default.units.full(default.estimate())}.")
    window = Window.around(default.marginal(), variant(default, **NAIVE).marginal())
    borrows = not disabled_reason("pp_trend_discrepancy", fit.model.studies, fit.settings)
    trend = fit_sentences.trend_sentence(fit)
    paragraphs = {
        "headline": headline(fit),
        "notes": [" ".join(filter(None, notes))],
        "trend": [f"{trend} {fit_sentences.extra_trend_sentence(fit)}".strip()] if trend else [],
        "trust": [fit_sentences.uncontrolled_weight_sentence(fit)] if borrows else [],
    }
    return LiveView(paragraphs, {"posterior": density_chart(curves, fit.units, window)})


def picture_with_paths(fit: Fit) -> LiveView:
    """Return the same view, with a drawing of an average study's groups before and after."""
    view, paths = picture(fit), paths_chart(average_study(fit.model, fit.medians), fit.units)
    return LiveView(view.paragraphs, {**view.charts, "paths": paths})
