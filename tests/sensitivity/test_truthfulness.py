"""Over random tables and settings, each sensitivity verdict is true of the table that is printed beside it."""

import re
from unittest.mock import patch

import pytest

from metadid_core.results.sensitivity import specifications
from metadid_core.results.sensitivity.influence import leave_one_out
from metadid_core.results.sensitivity.overview import overview
from metadid_core.results.sensitivity.refits import claim, main_analysis, refit_table
from metadid_core.results.sensitivity.subsets import columns, subsets
from metadid_core.results.sensitivity.sweeps import knobs, sweep
from metadid_core.results.sensitivity.tipping import tipping_point, why_no_tipping
from metadid_core.wording import FAILS, HOLDS, OWN
from tests.results.every_seed import for_every
from tests.results.random_fits import random_fit
from tests.results.reading import numbers

pytestmark = pytest.mark.slow

SEEDS = range(12)


def read(fit, table):
    """Each fitted row's estimate and whether it holds, having checked that against its printed interval."""
    conclusion, found = claim(fit), {}
    (boundary,) = numbers(fit.units.exact(conclusion.boundary))
    for name, effect, interval, _, status, *_ in table.itertuples(index=False):
        if status in (HOLDS, FAILS):
            lower, upper = numbers(interval)
            assert (status == HOLDS) == (
                lower > boundary if conclusion.direction == "higher" else upper < boundary
            )
            found[name] = numbers(effect)[0], status == HOLDS
    return found


def own_row(fit):
    return read(fit, refit_table(fit, [main_analysis(fit)], ""))[OWN]


def assert_tally(found, find):
    """Returns the names of the rows that disagree with the analysis."""
    table, verdict, (estimate, holds) = found.table(), found.verdict, own_row(found.fit)
    rows = read(found.fit, table)
    assert rows.pop(OWN, (estimate, holds)) == (estimate, holds)
    against = [name for name, (_, held) in rows.items() if held != holds]
    own, _, rest = found.sentences()[0].partition(" in the main analysis")
    assert own.endswith("holds" if holds else "does not hold")
    assert rest.startswith(", but") == bool(against)
    if len(rows) > 2:
        assert numbers(rest) == ([len(against), len(rows)] if against else [len(rows)])

    if span := find(r"The estimate (?:ranges from|stays at) (.*?)\.(?: |$)", verdict):
        estimates = [estimate, *(value for value, _ in rows.values())]
        if not isinstance(getattr(getattr(found, "knob", None), "current", 0.0), float):
            del estimates[0]  # a sweep that does not pass through the analysis
        assert {*numbers(span[1])} == {min(estimates), max(estimates)}
    unfitted = table["Conclusion"].str.startswith("Cannot") & (table.iloc[:, 0] != "Naive model")
    assert (f"The totals omit {unfitted.sum()} analys" in verdict) == bool(unfitted.any() and rows)
    return against


def assert_names(verdict, opening, against):
    sentence = re.search(f"{opening}(.*?(?:”| more))\\.(?: |$)", verdict)
    named = re.findall("“(.*?)”", sentence[1]) if sentence else []
    assert named == against[: len(named)] and len(named) >= min(len(against), 4)


@for_every(SEEDS)
def test_the_overview(seed, find):
    found = overview(fit := random_fit(seed))
    against = assert_tally(found, find)
    depends = "".join(re.findall(r"The conclusion depends on (.*?)\.", found.verdict))
    assert {topic for topic in found.topics.values() if topic in depends} == {
        topic for refit, topic in found.topics.items() if refit.label in against
    }
    if found.naive and found.naive.effect:
        supports = claim(fit).holds_for(found.naive.effect)
        told = f"The naive model would {'support' if supports else 'not support'} it"
        assert (
            (told in found.verdict) == ("The naive model" in found.verdict) == (supports != own_row(fit)[1])
        )


@for_every(SEEDS)
@patch.object(specifications, "MOST_COMBINATIONS", 24)
def test_the_combinations(seed, find):
    found = specifications.specification_curve(random_fit(seed))
    against, flips = assert_tally(found, find), found.flips()
    shares = {topic: flipped / pairs for topic, (flipped, pairs) in flips.items()}
    assert ("most often" in found.verdict) == any(shares.values())
    assert against or not any(shares.values())
    if any(shares.values()):
        most, _, least = found.verdict.partition("most often if it concerns")[2].partition("least often")
        for topic, (flipped, pairs) in flips.items():
            told = f"{topic} ({flipped} of {pairs} pairs)"
            assert (told in most) == (shares[topic] == max(shares.values()))
            assert told not in least or shares[topic] == min(shares.values())


@for_every(SEEDS)
def test_leaving_one_out(seed, find):
    found = leave_one_out(fit := random_fit(seed))
    against = assert_tally(found, re.search)  # this verdict need not give the range of the estimates
    assert_names(
        found.verdict,
        "The conclusion (?:is no longer certain enough|does hold) (?:without|on leaving out)",
        against,
    )
    rows, (own, _) = read(fit, found.table()), own_row(fit)
    if told := find(r"“([^”]*)” has the most influence: without it (.*?)\.(?: |$)", found.verdict):
        assert numbers(told[2]) == [own, rows[told[1]][0]]
        changes = found.table().set_index("Study left out")["Change in estimate"].abs()
        assert changes[told[1]] == changes.max()
    elif rows and "rounding" not in found.verdict:
        assert {value for value, _ in rows.values()} == {own}


@for_every(SEEDS)
def test_the_filters(seed, find):
    fit = random_fit(seed)
    for place, column in enumerate(columns(fit).values()):
        found = subsets(fit, column, column.middle if column.cuts else None, only=(seed + place) % 2)
        assert_names(
            found.verdict,
            "The conclusion (?:is no longer certain enough|does hold) in",
            assert_tally(found, find),
        )


@for_every([*SEEDS, 49])  # In the last case, the conclusion holds for only some of the values.
def test_a_sweep(seed, find):
    fit = random_fit(seed)
    offered = list(knobs(fit).values())
    found = sweep(fit, offered[seed % len(offered)])
    against, rows = assert_tally(found, find), read(fit, found.table())
    holding = {numbers(name)[0] for name, (_, held) in rows.items() if held}
    told = find(r"The conclusion holds when the setting “.*?” is (.*?)\.(?: |$)", found.verdict)
    assert bool(told) == bool(against and holding)
    if told:
        stretches = [numbers(stretch) for stretch in re.split(", | and ", told[1])]
        tried = [numbers(refit.label)[0] for refit in found.refits]
        assert {x for x in tried if any(ends[0] <= x <= ends[-1] for ends in stretches)} == holding


@for_every(range(3 * len(SEEDS)))
def test_the_tipping_point(seed, find):
    fit = random_fit(seed)
    if why_no_tipping(fit):
        ways = [{s.direction for s in fit.model.studies if s.design.startswith(d)} for d in ("pp", "did")]
        assert fit.settings.time_trend == "fixed_zero" or not ways[0] & ways[1]
        return
    found, conclusion, (_, holds) = tipping_point(fit), claim(fit), own_row(fit)
    start = fit.settings.pp_trend_shift
    flipped = [shift for refit, shift in found.shifts.items() if conclusion.holds_for(refit.effect) != holds]
    assert ("with any shift" in found.verdict) == (not flipped)
    assert ("does not hold" in found.verdict) != holds
    if flipped:
        assert abs(found.point - start) <= min(abs(shift - start) for shift in flipped)
        beyond = [
            shift for shift in found.shifts.values() if (shift - found.point) * (found.point - start) > 0
        ]
        assert min(beyond, key=lambda shift: abs(shift - start)) in flipped
        size, way = re.search(r"would have ended (.*?) (\w+) than", found.verdict).groups()
        signed = float(numbers(size)[0]) * (1 if way in ("higher", "better") else -1)
        assert signed == pytest.approx(fit.units.display.effect(found.point), rel=0.05)
        if seen := find(r"(\w+) of the \d+ control groups.*largest difference is (\S+) ", found.verdict):
            farthest = numbers(seen[2])[0]
            assert farthest <= numbers(size)[0] if seen[1] == "None" else farthest >= numbers(size)[0]
