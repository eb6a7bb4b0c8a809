from metadid_core import normal, set_priors
from metadid_core.model import Scenario, Settings
from metadid_core.results.sensitivity.refits import NotFitted
from metadid_core.results.sensitivity.scenarios import fit_scenarios, with_scenario
from tests.sensitivity.helpers import literature
from tests.tables import live

FRAME = literature(5, 3, 3)


def test_scenarios_equal_direct_fits_at_the_present_interval_level():
    fit = live(FRAME, interval=0.8)
    kept = [Scenario("Same", Settings()), Scenario("No trend", Settings(time_trend="fixed_zero"))]
    found = fit_scenarios(fit, kept)
    assert found.fits[kept[0]] is fit
    assert found.refits[1].effect == live(FRAME, interval=0.8, time_trend="fixed_zero").estimate()
    assert "80% interval" in found.table()


def test_the_table_has_only_what_differs():
    sceptic = Settings(priors=set_priors(treatment_effect_mean=normal(0, 0.05)), outcome="pain")
    kept = [
        Scenario("Sceptic", sceptic),
        Scenario("Fewer", Settings(exclude=["study_2"], design_effects=True)),
    ]
    assert fit_scenarios(live(FRAME), kept).differences().to_dict("list") == {
        "Scenario": ["Main analysis", "Sceptic", "Fewer"],
        "Designs may differ in effect": ["No", "No", "Yes"],
        "Prior: Pooled effect": ["Default", "Normal(0%, 5%)", "Default"],
        "Studies left out": ["None", "None", "study_2"],
    }


def test_a_scenario_that_no_longer_applies_says_why():
    kept = [
        Scenario("Gone study", Settings(exclude=["nobody"])),
        Scenario("Gone column", Settings(covariates=["dose"])),
        Scenario("Unidentified", Settings(exclude=list(FRAME["study_id"][:5]))),
    ]
    results = list(fit_scenarios(live(FRAME), kept).fits.values())
    assert all(isinstance(result, NotFitted) for result in results)
    for result, words in zip(results, ["no longer", "no longer", "no controlled"], strict=True):
        assert words in result.reason


def test_keeping_under_a_name_in_use_takes_that_place():
    kept = with_scenario(
        [Scenario("a", Settings()), Scenario("c", Settings())], Scenario("a", Settings(seed=5))
    )
    assert [(scenario.name, scenario.settings.seed) for scenario in kept] == [("a", 5), ("c", 1)]


def test_a_normal_prior_on_a_spread_is_printed_as_half_normal():
    kept = [Scenario("Narrow", Settings(priors=set_priors(treatment_effect_sd=normal(0, 0.1))))]
    table = fit_scenarios(live(FRAME), kept).differences()
    assert list(table["Prior: Heterogeneity of effects"]) == ["Default", "half-Normal(0%, 10%)"]
