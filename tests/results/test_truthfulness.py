"""Over random tables and settings, what Checks and Compare say is true of the numbers that they print."""

import re

import numpy as np
import pytest

from metadid_core import normal
from metadid_core.model import NAIVE, disabled_reason, label
from metadid_core.results import compare_methods, funnel, live_fit, model_verdict, per_study, predictive
from metadid_core.results.method_comparison import CHANGES, FINAL_VALUES
from metadid_core.wording import departures
from pages.checks import check_charts as check_captions
from pages.checks.check_charts import agreement_chart
from pages.compare import comparison_view as compare_captions
from pages.compare.comparison_view import design_weight_chart, gap_chart, gap_sentences, methods_chart
from tests.results.every_seed import for_every_fit
from tests.results.reading import numbers
from tests.tables import adds_imbalance, literature, live

pytestmark = pytest.mark.slow

SEEDS = range(60)


def spread_held_too_small():
    """Random tables seldom leave so many studies outside their predictive intervals."""
    return live(literature((12, 0, 0, 0), sigma_effect=0.2), priors={"treatment_effect_sd": normal(0, 0.002)})


def biases_that_cancel():
    """In random tables, the time trend and the baseline imbalance seldom cancel."""
    return live(literature((8, 0, 8, 8), true_imbalance=0.135))


def rows(chart, *fields):
    """The rows of its data that have these fields, once each."""
    tables = chart.to_dict(validate=False)["datasets"].values()
    return list(
        dict.fromkeys(tuple(row[f] for f in fields) for t in tables for row in t if {*fields} <= {*row})
    )


@for_every_fit(SEEDS, spread_held_too_small)
def test_the_predictive_verdict_is_that_of_the_charts(fit, find):
    replicated = predictive.replicated_effects(fit)
    studies, designs = predictive.study_checks(fit, replicated), model_verdict.design_checks(fit, replicated)
    passed, sentence = model_verdict.predictive_verdict(fit, studies, designs)

    drawn = rows(agreement_chart(fit, designs), "label", "text") if designs else []
    apart = {name: text for name, text in drawn if not numbers(text)[1] <= 0 <= numbers(text)[2]}
    assert ("The designs disagree" in sentence) == bool(apart)
    if find("no design clearly differs from the rest", sentence) or passed:
        assert not apart
    named = [name for name, text in drawn if f"{name[1:]} studies differ from the rest by {text}" in sentence]
    assert named == (list(apart)[-1:] if len(drawn) == 2 else list(apart))

    if count := find(r"\d+ of \d+ stud", sentence):
        inside = sum(c.predicted.lower <= c.observed <= c.predicted.upper for c in studies)
        assert numbers(count[0]) == [inside, len(studies)]
    if find("predicts these studies well", sentence):
        assert inside >= len(studies) / 2
        for check in predictive.effect_cdfs(fit, replicated).values():
            assert np.mean((check.band[1] <= check.observed) & (check.observed <= check.band[2])) > 0.5
    if conflict := find(r"the prior expects (.*?), but the studies give (.*?) \(", sentence):
        for prior, given in conflict.re.findall(sentence):
            assert max(numbers(prior)) <= min(numbers(given)) or max(numbers(given)) <= min(numbers(prior))
    if off := find(r"from its predictions by (.*?\))", sentence):
        assert numbers(off[1])[1] * numbers(off[1])[2] > 0
    for switch in ("design_effects", "robust_heterogeneity"):
        if find(re.escape(label(switch)), sentence):
            assert not getattr(fit.settings, switch) and not disabled_reason(
                switch, fit.model.studies, fit.settings
            )


@for_every_fit(SEEDS, biases_that_cancel)
def test_the_gap_is_told_as_it_is_printed(fit, find):
    comparison = compare_methods(fit)
    answer, *reasons = gap_sentences(comparison)
    printed = {name: numbers(text) for name, text in rows(methods_chart(comparison), "label", "text")}
    pooled, naive = printed[departures.POOLED_MODEL], printed[departures.NAIVE_MODEL]
    total, narrower = naive[0] - pooled[0], min(pooled[2] - pooled[1], naive[2] - naive[1])

    plain = live_fit(fit.analysis.with_settings(**NAIVE, design_effects=False, pp_trend_shift=0))
    assert comparison.naive.estimate() == plain.estimate()
    if find("are the same", answer):
        assert pooled == naive and not comparison.gap
    else:
        bars = [
            numbers(text)[0]
            for name, text in rows(gap_chart(comparison), "label", "text")
            if "Ignoring" in name
        ]
        assert sum(bars) == total
        if find("the pooled one. The two estimates are", answer):
            assert numbers(answer) == [abs(total)]
            assert numbers(reasons[0]) == (bars if len(bars) > 1 else [])
            assert abs(total) > narrower / 12
            if pooled[0] * naive[0]:
                assert ("opposite" in answer) == (pooled[0] * naive[0] < 0)
                assert ("larger" in answer) == (naive[0] / pooled[0] > 1)
        elif find("cancel out", answer):
            assert numbers(reasons[0]) == bars and min(bars) < 0 < max(bars)
            assert abs(total) < narrower / 8
        else:
            assert numbers(answer) == ([abs(total)] if total else [])
            assert max(map(abs, [total, *bars])) < narrower / 4

    for reason in reasons:
        if told := find(
            r"final values give (\S+) and change scores give (\S+), (largely )?because(.*)", reason
        ):
            final, changes, start = (numbers(told[group])[0] for group in (1, 2, 4))
            assert [final, changes] == [printed[FINAL_VALUES][0], printed[CHANGES][0]]
            assert (final > changes) == bool(re.search("higher|better", told[4]))
            assert (abs(final - changes) == start) != bool(told[3])


@for_every_fit(SEEDS)
def test_captions_name_only_what_the_model_does(fit, find):
    comparison, found = compare_methods(fit), funnel(fit)
    borrows = {
        "time trend": (fit.model.adds_trend | fit.model.is_ratio).any(),
        "baseline imbalance": adds_imbalance(fit.model).any(),
        "design offsets": "delta_rct" in fit.parameters or "delta_pp" in fit.parameters,
    }
    for caption in (compare_captions.pooled_model_definition(fit), check_captions.funnel_caption(found)):
        assert {name: name in caption for name in borrows} == borrows
    assert ("covariates" in check_captions.funnel_caption(found)) == bool(fit.settings.covariates)
    assert ("at face value" in check_captions.funnel_caption(found)) == np.allclose(
        found.values, per_study.unadjusted_effects(fit)[0], atol=0
    )
    assert (found.errors > 0).all()
    assert (
        numbers(check_captions.funnel_caption(found))[:1]
        == numbers(fit.units.level_name)
        == numbers(check_captions.agreement_caption(fit))
    )

    shares = {
        (method, design): text
        for method, design, text in rows(design_weight_chart(comparison), "method", "design", "text")
    }
    if told := find(
        r"^(.*) studies have (\S+) of the weight in the naive model and (\S+)",
        compare_captions.weights_caption(comparison),
    ):
        assert (told[2], told[3]) == (
            shares[departures.NAIVE_MODEL, told[1]],
            shares[departures.POOLED_MODEL, told[1]],
        )
