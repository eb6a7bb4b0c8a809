"""The charts and texts that update as a lesson's sliders move."""

from metadid_core.charts.density import Window
from metadid_core.engines.posterior import FitError
from pages.compare.charts import share_chart
from pages.learn.charts import answers_chart, hormone_chart, rescue_chart, truth_chart
from pages.learn.lessons.both_models import MODELS, UNITS, BothModels, both_models, holds
from pages.learn.lessons.hormone import Hormone
from pages.learn.lessons.rescue import Rescue, growth
from pages.learn.lessons.simulator import Simulator
from pages.learn.lessons.weighting import TRUE_POINTS, Weights, weigh
from pages.shared.slider.live_view import LiveView

Pictured = Simulator | Hormone | Weights | Rescue
VERDICTS = [f"verdict_{place}" for place in range(len(MODELS))]
HEIGHT = 250


def picture(lesson: Pictured) -> LiveView:
    """Fit a lesson's simulated studies, and return its charts and texts. There are no charts if fitting fails."""
    world = lesson.world
    if isinstance(lesson, Weights):
        try:
            weighing = weigh(world)
        except FitError:
            return LiveView({}, {})
        answers = answers_chart(weighing.back, TRUE_POINTS)
        return LiveView({}, {"shares": share_chart(weighing.shares), "answers": answers})
    sample = both_models(world)
    match lesson:
        case Rescue():
            charts = {"rescue": rescue_chart(growth(lesson.sample), lesson.did, world.effect)}
        case Hormone():
            truth = truth_chart(sample, world.effect, Window(-0.3, 0.15, 34), HEIGHT - 10)
            charts = {"hormone": hormone_chart(lesson.hours), "truth": truth}
        case Simulator() if sample.effects:
            charts = {"truth": truth_chart(sample, world.effect, Window(-0.5, 0.4, 32), HEIGHT)}
        case _:
            charts = {}
    return LiveView(dict(zip(VERDICTS, _verdicts(sample, world.effect), strict=True)), charts)


def _verdicts(sample: BothModels, truth: float) -> list[list[str]]:
    """Return each model's card as a title, value and detail, or else the reason that it has no estimate."""
    cards = {
        model: [
            f"{model}: {'interval contains' if holds(effect, truth) else 'interval misses'} the truth",
            UNITS.center(effect),
            f"{UNITS.level_name} {UNITS.range(effect)}",
        ]
        for model, effect in sample.estimates.items()
    }
    return [cards.get(model) or [f"{model}: no answer. {sample.refusals[model]}"] for model in MODELS]
