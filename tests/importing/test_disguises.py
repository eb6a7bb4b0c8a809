"""One simulated table of eight trials, kept as reviewers keep theirs. Each disguise must give it back."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from metadid_core.importing import load_files, to_dataset, to_frame
from metadid_core.studies import DataError, check, find_warnings, tables
from metadid_core.studies.data_warnings.column_splits import find_splits
from pages.shared.examples import EXAMPLES
from tests.importing.sheets import contrast, doubted, imported, mapped, opened
from tests.problems import refused
from tests.studies.samples import AWKWARD, dataset, refusal, said
from tests.tables import literature, live

GROUPS = ("control", "treatment")
SOME = np.array([1, 0, 1, 0, 0, 1, 0, 1], dtype=bool)


def trials(seed=1, effect=-6.0, count=8):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"study_id": [f"Author{at} {2001 + at}" for at in range(count)]})
    for group, shift in zip(GROUPS, (0, effect), strict=True):
        table[f"n_{group}"] = rng.integers(40, 90, count)
        for time, mean in (("pre", 50), ("post", 48 + shift)):
            table[f"mean_{time}_{group}"] = (mean + rng.normal(0, 1, count)).round(2)
            table[f"sd_{time}_{group}"] = rng.uniform(9, 11, count).round(2)
    return table


def finals():
    return trials().drop(columns=trials().filter(like="_pre_").columns)


def altered(table, pattern, change, heading, marked, rest):
    columns = table.filter(regex=pattern).columns
    table.loc[SOME, columns] = change(table.loc[SOME, columns]).round(4)
    return table.assign(**{heading: np.where(SOME, marked, rest)})


def by_arm(table):
    """A row for each arm, which needs a mapping."""
    shared = table.columns[~table.columns.str.endswith(GROUPS)]
    arms = [
        table[shared]
        .assign(Arm=group)
        .join(table.filter(like=group).rename(columns=lambda c: c.rsplit("_", 1)[0]))
        for group in GROUPS
    ]
    return pd.concat(arms).sort_index(kind="stable")


LAYOUTS = pytest.mark.parametrize("layout", [pd.DataFrame.copy, by_arm])


def noticed(table, column):
    """Whether the page stops at this column, or else shows it among those that could matter, with a hint."""
    draft = opened(table)
    return column in doubted(draft) or (
        draft.file.is_notable(column) and any(column in hint for hint in draft.hints)
    )


def contrasts(table, **corrections):
    work = mapped(table, **corrections)
    result = imported(work)
    assert (result.problems, find_warnings(result.studies, "absolute")) == ((), ())
    found = np.array([contrast(study) for study in result.studies])
    # As the exported script hands the table back.
    assert np.array([contrast(s) for s in check(to_dataset(to_frame(work.result.data))).studies]) == approx(
        found
    )
    return found


def hinted(table, scale="absolute"):
    result = check(to_dataset(table))
    assert not result.problems
    return find_warnings(result.studies, scale)


@LAYOUTS
@pytest.mark.parametrize("column", [("Skala", "A", "B"), ("k", "x", ""), ("Coded", "1", "2")])
def test_a_column_that_mirrors_the_effects(layout, column):
    heading, marked, rest = column
    table = altered(trials(), "^mean", lambda x: 100 - x, *column)
    assert noticed(layout(table), heading)
    ways = {heading: {marked: "higher", rest: "lower"}}
    assert contrasts(layout(table), roles={heading: "direction"}, values=ways) == approx(
        contrasts(trials()) * [-1, 1]
    )
    (hint,) = hinted(table, "smd")
    assert f"“{heading}”" in hint.text and "opposite" in hint.text


@pytest.mark.parametrize(
    "column",
    [
        ("High score means", "good", "bad"),
        ("Interpretation", "high is good", "low is good"),
        ("Notes", "Higher scores indicate less pain", ""),
    ],
)
def test_a_direction_in_a_phrase(column):
    table = altered(trials(), "^mean", lambda x: 100 - x, *column)
    assert doubted(opened(table)) == [column[0]]
    assert contrasts(table, values={column[0]: {column[1]: "higher", column[2]: "lower"}}) == approx(
        contrasts(trials()) * [-1, 1]
    )


@LAYOUTS
@pytest.mark.parametrize(("heading", "factor"), [("Einheit", 2.5), ("Units", 1.25)])
def test_another_unit(layout, heading, factor):
    table = altered(trials(), "^(mean|sd)", lambda x: x * factor, heading, "b", "a")
    units = {"": {"to": "a", "factors": {"b": 1 / factor}}}
    assert contrasts(layout(table), roles={heading: "unit"}, units=units) == approx(contrasts(trials()))
    assert not opened(table).ready or noticed(table, heading)
    assert (len(hinted(table)), hinted(table, "smd")) == (1, ())


@pytest.mark.parametrize(("shift", "names"), [(0, "{} (2)"), (-32, "Other{}")])
def test_another_outcome(shift, names):
    other = trials(2, effect=-3)
    other[other.filter(like="mean").columns] += shift
    other["study_id"] = other["study_id"].map(names.format)
    table = pd.concat([trials().assign(Bereich="Pain"), other.round(2).assign(Bereich="Function")])
    assert contrasts(table, keep={"Bereich": ("Pain",)}) == approx(contrasts(trials()))
    assert noticed(table, "Bereich")
    assert "“Bereich”" in hinted(table)[0].text


def with_errors(*column):
    table = finals()
    for group in GROUPS:
        table.loc[SOME, f"sd_post_{group}"] /= np.sqrt(table[f"n_{group}"])
    return altered(table, "^sd", lambda x: x, *column)


@LAYOUTS
@pytest.mark.parametrize(
    "column", [("SD or SE", "SE", "SD"), ("Dispersion", "s.e.m.", ""), ("SE?", "yes", "no")]
)
def test_a_column_that_says_standard_error(layout, column):
    table = with_errors(*column)
    assert contrasts(layout(table)) == approx(contrasts(finals()), rel=1e-3)
    assert "SDs, standard errors" in refusal(table.to_csv(index=False))


def test_standard_errors_in_every_row_or_under_an_unknown_word():
    every = with_errors("SD or SE", "SE", "SD")[SOME]
    assert contrasts(every) == approx(contrasts(finals())[SOME], rel=1e-3)
    table = with_errors("Streuung", "Fehler", "Abweichung")
    assert noticed(table, "Streuung")
    assert contrasts(
        table, roles={"Streuung": "spread_type"}, values={"Streuung": {"Fehler": "se"}}
    ) == approx(contrasts(finals()), rel=1e-3)


@LAYOUTS
@pytest.mark.parametrize("label", ["reduction from baseline", "improvement", "Abnahme"])
def test_falls_among_final_values(layout, label):
    table = altered(finals(), "^mean", lambda x: 50 - x, "As", label, "final")
    assert noticed(layout(table), "As")
    assert contrasts(layout(table), roles={"As": "value_kind"}, values={"As": {label: "fall"}}) == approx(
        contrasts(finals())
    )


@pytest.mark.parametrize(
    "heading",
    ["{} improvement", "{} decrease from baseline", "Weight loss (kg) {}", "{} (reduction)", "{} Abnahme"],
)
def test_falls_under_a_heading(heading):
    table = by_arm(finals()).assign(mean_post=lambda table: 50 - table["mean_post"])
    table = table.rename(columns={"mean_post": heading.format("mean"), "sd_post": heading.format("SD")})
    falls = (
        {heading.format(name): {"time": "fall"} for name in ("mean", "SD")} if "Abnahme" in heading else {}
    )
    assert not opened(table).ready
    assert contrasts(table, fields=falls) == approx(contrasts(finals()))


def test_falls_side_by_side():
    text = "Study,Yoga n,Yoga mean reduction,Yoga SD reduction,Control n,Control mean reduction,Control SD reduction"
    (study,) = imported(mapped(f"{text}\nA,63,8.2,9,61,-2.5,10")).studies
    assert (study.treatment.n, study.treatment.change.mean, study.control.change.mean) == (63, -8.2, 2.5)


@pytest.mark.parametrize(
    ("typed", "label", "kind", "read"),
    [
        ("-1.2,0.3,relative", "percent", "percent", (-0.012, 0.003, "relative")),
        ("0.88,0.03,relative", "ratio of means", "ratio", (-0.12, 0.03, "relative")),
        ("-0.2,0.1,relative", "ROM", "log_ratio", (np.expm1(-0.2), 0.1 * np.exp(-0.2), "relative")),
        ("-0.6,0.2,absolute", "SMD", "smd", (-0.6, 0.2, "smd")),
        ("-6,2,absolute", "MD", None, (-6, 2, "absolute")),
        ("-6,2,absolute", "%", None, (-6, 2, "absolute")),
        ("-6,2,absolute", "g", None, (-6, 2, "absolute")),
        ("-12%,3%,relative", "percent", None, (-0.12, 0.03, "relative")),
    ],
)
def test_a_column_that_gives_an_effect_its_scale(typed, label, kind, read):
    work = opened(f"study_id,design,effect,effect_se,effect_scale,Unit\nA,did,{typed},{label}")
    assert doubted(work) == ["Unit"] * bool(kind)
    effect = imported(mapped(work, values={"Unit": {label: kind}} if kind else {})).studies[0].reported
    assert (effect.effect, effect.effect_se, effect.scale) == approx(read)


def test_ratios_that_nothing_marks():
    table = trials()[["study_id"]].assign(design="rct", effect_se=0.03, effect_scale="relative")
    ratios = np.linspace(0.85, 0.92, 8)
    assert "ratios" in hinted(table.assign(effect=ratios))[0].text
    assert hinted(table.assign(effect=ratios - 1)) == ()


def test_falls_typed_with_their_sds():
    text = "Study,Arm,N,Improvement mean (SD)\nA,control,20,−2.1 (4)\nA,treated,20,5.1 (3)"
    (study,) = imported(mapped(text)).studies
    assert (study.control.change.mean, study.treatment.change.mean, study.treatment.change.sd) == (
        2.1,
        -5.1,
        3,
    )


def with_total(name, at=8):
    table = finals()
    total = {**table[:at].filter(regex="^n_").sum(), **table[:at].filter(like="post").mean().round(2)}
    return pd.concat([table[:at], pd.DataFrame([{"study_id": name, **total}]), table[at:]])


@pytest.mark.parametrize("at", [4, 8])
@pytest.mark.parametrize("name", ["Total (95% CI)", "Pooled", "All studies", "Subtotal (95% CI)", "Gesamt"])
def test_a_total_is_no_study(name, at):
    table, known = with_total(name, at), name != "Gesamt"
    assert contrasts(table, drop={} if known else {"study_id": (name,)}) == approx(contrasts(finals()))
    assert any(name in remark for remark in (*opened(table).hints, *opened(table).result.warnings))
    assert [hint.studies for hint in hinted(table)] == ([] if known else [(name,)])
    assert len(check(to_dataset(table)).studies) == 9 - known


@pytest.mark.parametrize("heading", ["Study or Subgroup", "Quelle"])
def test_the_first_column_of_names_names_the_studies(heading):
    assert imported(opened(finals().rename(columns={"study_id": heading}))).ids == tuple(finals()["study_id"])


@pytest.mark.parametrize(("table", "time"), [(trials, "pre"), (trials, "post"), (finals, "post")])
def test_zeros_for_missing_means(table, time):
    table = table()
    table.loc[2, [f"mean_{time}_{group}" for group in GROUPS]] = 0
    (hint,) = hinted(table)
    assert (hint.studies, hint.code) == (("Author2 2003",), "zero_means")


@pytest.mark.parametrize(
    "names",
    [
        ("n3i", "m3i", "sd3i"),
        ("n_treatment2", "mean_post_treatment2", "sd_post_treatment2"),
        ("High N", "High mean", "High SE"),
    ],
)
def test_a_third_arm_is_not_dropped_unsaid(names):
    table = finals().assign(**dict(zip(names, (30, 40.5, 9.5), strict=True)))
    with refused("needs_mapping"):
        dataset(table.to_csv(index=False))
    assert not opened(table).ready


def test_a_correlation_under_a_loose_name_is_said():
    assert "corr was read as the before-after correlation" in said(
        check(to_dataset(trials().assign(corr=0.9)))
    )


@pytest.mark.parametrize(
    "column",
    [
        ("Change in medication", "yes", "no"),
        ("Country", "SE", "NO"),
        ("Therapy", "Stress reduction", "Weight loss"),
        ("SD source", "converted from SE", "reported"),
        ("Dose", "high", "low"),
    ],
)
def test_a_covariate_that_only_moderates_the_effect_raises_nothing(column):
    for seed in range(5):
        table = altered(trials(seed, effect=-8), "mean_post_treatment", lambda x: x + 8, *column)
        assert (doubted(opened(table)), hinted(table)) == ([], ())


def test_chance_seldom_splits_a_table():
    found = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        table = trials(seed, effect=rng.normal(0, 3, 10), count=10)
        table = table.assign(
            **{name: rng.choice(["p", "q", "s"][: 2 + at % 2], 10) for at, name in enumerate("uvw")}
        )
        found += any(find_splits(check(to_dataset(table)).studies))
    assert found <= 2


@pytest.mark.parametrize("slope", [-0.15, 0.1, 0.2])
def test_the_simulators_covariates_split_nothing(slope):
    covariates = pd.DataFrame({"home": [0, 1] * 8, "dose": [0, 1, 2, 3] * 4})
    for seed in range(3):
        table = literature(
            (4, 4, 4, 4), seed=seed, covariates=covariates, beta_cov={"home": slope, "dose": 0}
        )
        studies = check(to_dataset(table)).studies
        assert ("home" in studies[0].extras, list(find_splits(studies))) == (True, [])


def test_no_published_or_bundled_table_is_split(shared):
    files = [*(shared / "real").glob("*.csv"), *AWKWARD.with_name("reference").glob("*.csv")]
    tables = [check(load_files([file])).studies for file in files]
    tables += (example.analysis.studies for example in EXAMPLES.values())
    assert [split for studies in tables for split in find_splits(studies)] == []


def test_peoples_values_on_scales_that_run_both_ways():
    rng, rows = np.random.default_rng(3), []
    for study, turned in enumerate(SOME):
        for group, effect in zip(GROUPS, (0, 8 if turned else -8), strict=True):
            for pre in rng.normal(50, 10, 40).round(1):
                post = round(pre + effect + rng.normal(0, 5), 1)
                rows.append((f"S{study}", group, pre, post, "QoL" if turned else "Pain"))
    table = pd.DataFrame(rows, columns=["study_id", "group", "pre", "post", "Bogen"])
    turned = contrasts(
        table, roles={"Bogen": "direction"}, values={"Bogen": {"QoL": "higher", "Pain": "lower"}}
    )
    assert turned[:, 0] == approx(8, abs=3.5)
    data = mapped(table, keep={"Bogen": ("Pain",)}).result.data
    assert {sample.study for sample in data.samples} == set(check(data).ids) == {"S1", "S3", "S4", "S6"}


def test_rows_that_are_marked_to_be_left_out_are_asked_about():
    table = trials().assign(**{"Include?": np.where(SOME, "N", "Y")})
    with pytest.raises(DataError, match="which rows are to be analysed"):
        to_dataset(table)
    work = mapped(table)
    assert list(check(work.result.data).ids) == list(table["study_id"][~SOME])


def test_a_control_arm_may_be_headed_in_several_words():
    table = trials()
    renamed = table.rename(columns=lambda name: name.replace("_control", " usual care").replace("_", " "))
    assert tables.records(to_dataset(renamed).table) == tables.records(to_dataset(table).table)


def test_percent_from_baseline_is_a_percent_change():
    table = (
        trials().filter(regex="study|^n_|mean_pre").assign(Metric=np.where(SOME, "% from baseline", "points"))
    )
    for group in GROUPS:
        table[f"mean_change_{group}"], table[f"sd_change_{group}"] = -10, 20
    assert list(to_frame(to_dataset(table))["mean_change_control"] == "-10%") == list(SOME)


def test_a_second_follow_up_under_another_name_gets_a_hint():
    table = trials()
    later = table.head(1).assign(study_id="Later", mean_post_treatment=44.4, mean_post_control=48.8)
    found = find_warnings(check(to_dataset(pd.concat([table, later]))).studies, "absolute")
    assert [hint.studies for hint in found] == [("Author0 2001", "Later")]


def test_a_code_in_a_covariate_is_named_beside_the_result():
    def caveats(last):
        table = trials().assign(dose=[10, 20, 30, 10, 20, 60, 80, last])
        return " ".join(live(table, covariates="dose").caveats)

    assert "dose of Author7 2008: 999 looks like a code" in caveats(999)
    assert caveats(99) == ""
