"""A quantity has the same value in every chart, sentence, table and script. All the studies are simulated."""

import numpy as np
import pytest

from metadid_core.charts.sensitivity import overview_chart, tipping_chart
from metadid_core.importing import to_dataset
from metadid_core.results import compare_methods, egger_test, funnel, moderators, per_study, study_results
from metadid_core.results.sensitivity.overview import alternatives, overview
from metadid_core.results.sensitivity.subsets import columns
from metadid_core.results.sensitivity.tipping import tipping_point, tipping_settings
from metadid_core.review import ForestChoices, OutcomeAnalysis
from metadid_core.studies import check, find_warnings
from pages.checks.check_charts import funnel_caption, funnel_chart
from pages.compare.comparison_view import gap_chart, gap_sentence
from pages.export.datasheets import SHEETS
from pages.export.outcome_results import included
from pages.export.script import script
from pages.export.subject import ExportedOutcome
from pages.results.charts import bubble_caption, bubble_chart
from pages.results.forest.content import text_columns
from pages.shared.fit_sentences import parameter_table
from tests.results.reading import Drawn, near
from tests.tables import FULL_TRUST, literature, live

SCALES = ["absolute", "relative", "smd", "ratio_of_means"]


def face_values(fit):
    return np.array([result.face_value.value for result in study_results(fit)])


def exported(fit):
    return ExportedOutcome(fit, OutcomeAnalysis(fit.analysis))


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("randomised", ["yes", "no"])
def test_a_controlled_study_is_plotted_at_its_face_value(scale, randomised):
    counts = (8, 0 if scale == "ratio_of_means" else 3, 0, 0)  # change scores alone give no ratio
    fit = live(literature(counts, sigma_trend=0.1).assign(randomised=randomised), scale=scale)
    assert per_study.face_values_less_bias(fit) == pytest.approx(face_values(fit))
    assert funnel(fit).values == pytest.approx(face_values(fit))
    assert funnel(fit).errors == pytest.approx(per_study.unadjusted_effects(fit)[1])
    assert "at face value" in funnel_caption(funnel(fit)) and "corrected" not in bubble_caption(fit)


def test_the_covariate_plot_corrects_only_the_studies_that_need_it():
    table = literature((8, 0, 0, 4), sigma_trend=0.1).assign(dose=np.arange(12.0))
    fit = live(table, scale="absolute", covariates=["dose"], trend_covariates=[], pp_trend_discrepancy=0)
    drawn = Drawn(bubble_chart(fit, moderators.covariates(fit)[0]))
    trend = fit.medians["time_trend_mean"] * (table["design"] == "pp").to_numpy()
    assert drawn.read(drawn.layers("symbol")[0], "y") == near(face_values(fit) - trend)
    assert "corrected for time trend" in bubble_caption(fit)


def test_regression_to_the_mean_is_corrected_by_the_studys_own_baseline_difference():
    table = literature((6, 0, 0, 0), true_imbalance=0.2, sigma_imbalance=0.1)
    fit = live(table, scale="absolute", regression_to_mean=1)
    final_values = table["mean_post_treatment"] - table["mean_post_control"]
    assert per_study.face_values_less_bias(fit) == pytest.approx(final_values.to_numpy())


@pytest.mark.parametrize("seed", range(3))
def test_each_factor_of_a_gap_between_ratios_is_its_exported_value_rounded(seed):
    table = literature((4, 0, 3, 8), seed=seed, true_imbalance=0.05)
    comparison = compare_methods(live(table, scale="ratio_of_means"))
    parts = [comparison.units.number(part, comparison.precision) for part in comparison.gap.values()]
    assert len(parts) == 2
    for part in parts:
        assert part in gap_sentence(comparison)
        assert part in [text.removeprefix("× ") for text in Drawn(gap_chart(comparison)).texts()]


def test_ratios_can_be_read_off_the_axes_of_charts_that_cut_off_their_marks():
    fit = live(literature((6, 0, 0, 4)), scale="ratio_of_means")
    drawn = Drawn(funnel_chart(funnel(fit)))
    assert drawn.read(drawn.layers("symbol")[0], "x", log=True) == near(np.exp(funnel(fit).values))
    for chart in (overview_chart(fit, overview(fit)), tipping_chart(tipping_point(fit))):
        assert not {"0.01", "10"} & set(Drawn(chart).texts())


def test_the_prediction_interval_has_the_same_digits_in_the_summary_the_notes_and_the_table():
    fit = live(literature((20, 0, 0, 0), sigma_effect=0.3), scale="smd")
    interval = parameter_table(fit).set_index("Quantity").loc["Effect in a new study", "95% interval"]
    assert interval != fit.units.range(fit.estimate("treatment_effect_new"))  # which has one decimal fewer
    assert interval in str(fit) and interval in " ".join(SHEETS["Notes"].make(exported(fit))["Note"])


def test_compare_says_why_a_randomised_study_is_not_pooled_at_its_face_value():
    table, reason = literature((3, 0, 0, 0)), "adjust randomised studies for chance differences"
    assert reason in gap_sentence(compare_methods(live(table.assign(randomised="yes"))))
    assert reason not in gap_sentence(compare_methods(live(table)))


@pytest.mark.parametrize(
    ("settings", "assumed"),
    [
        ({"treated_trend_shift": -0.3}, "an extra trend of 0.3 points lower"),
        ({"pp_trend_shift": -0.15, "threshold": 0.1, **FULL_TRUST}, "an extra trend of 0.15 points lower"),
        ({"regression_to_mean": 1}, "regression to the mean of 100%"),
    ],
)
def test_a_tipping_point_between_the_assumed_value_and_zero_is_an_upper_limit(settings, assumed):
    table, setting = literature((5, 0, 0, 8), true_imbalance=0.25), next(iter(settings))
    fit = live(table, scale="absolute", unit="points", conclusion="lower", **settings)
    found = tipping_point(fit, setting=setting)
    assert 0 < found.point / found.start < 1
    assert "does not hold, but would if" in found.verdict and " at most " in found.verdict
    assert f"The main analysis assumes {assumed}. Without it, the conclusion holds." in found.verdict
    assert "plausible" not in found.verdict


def test_a_tipping_point_beyond_the_assumed_value_is_no_upper_limit():
    fit = live(literature((5, 0, 0, 0)), treated_trend_shift=-0.02)
    verdict = tipping_point(fit, setting="treated_trend_shift").verdict
    assert "would be lost if" in verdict and "at most" not in verdict


def test_the_statistics_table_has_every_tipping_point_of_the_report():
    fit = live(literature((5, 0, 0, 8), true_imbalance=0.25), threshold=0.12)
    table = SHEETS["Statistics"].make(exported(fit))
    rows = table[table["Quantity"].str.startswith("Tipping point")]
    points = [100 * tipping_point(fit, setting=setting).point for setting in tipping_settings(fit)]
    assert list(rows["Value"]) == pytest.approx(points)
    assert list(rows["Unit"]) == ["% of baseline", "% of baseline", "%"]


def test_the_script_prints_eggers_test_where_the_other_test_cannot_be_run(capfd):
    fit = live(literature((10, 0, 0, 0), n=(90, 110)))
    assert funnel(fit).asymmetry is None
    exec(script(exported(fit)), {"__name__": "__main__"})
    assert str(egger_test(fit)) in capfd.readouterr().out


def test_the_only_source_of_the_trend_stays_in_even_if_the_rest_could_be_fitted():
    table = literature((4, 0, 3, 3))
    fit = live(table.assign(randomised=np.where(table["design"] == "rct", "yes", "no")), scale="absolute")
    for rows in (alternatives(fit), overview(fit).topics):
        omissions = [row.label for row in rows if "exclude" in row.changes]
        assert omissions == ["Without post-only (3)", "Without uncontrolled before-after (3)"]


def test_a_warning_says_how_its_rough_effect_was_worked_out():
    table = literature((6, 0, 0, 0))
    table.loc[0, "mean_post_treatment"] += 1.5
    row = table.loc[0]
    changes = [row[f"mean_post_{group}"] - row[f"mean_pre_{group}"] for group in ("treatment", "control")]
    size = (changes[0] - changes[1]) / row.filter(regex="^sd_p").median()
    (warning,) = (w for w in find_warnings(live(table).model.studies, "smd") if w.code == "outlying_effect")
    assert warning.text.startswith(f"Its effect, {size:.3g} times the median of its SDs, is unusual.")


def test_a_long_number_is_shortened_in_the_table_of_studies_the_forest_plot_and_subgroup_names():
    values = [1 / 3, 2 / 3000, 68.5, 2015, 12345.678, 7 / 3, 10 / 3, 11 / 3]
    shown = ["0.3333", "0.0006667", "68.5", "2015", "12345.68", "2.333", "3.333", "3.667"]
    fit = live(literature((8, 0, 0, 0)).assign(dose=values), covariates=["dose"])
    assert list(included(fit)["dose"]) == shown
    assert list(columns(fit)["dose"].groups(10 / 3)) == ["below 3.333", "3.333 or more"]
    column = next(text_columns(fit.analysis, ForestChoices(own_columns=("dose",)), fit.units))
    assert [column.of_row(result) for result in study_results(fit)] == shown


def test_an_empty_repeat_of_a_study_is_not_reported_as_left_out():
    table = literature((4, 0, 0, 0))
    table.loc[4, "study_id"] = table.loc[0, "study_id"]
    assert live(table, exclude=[check(to_dataset(table)).ids[4]]).departures is None
