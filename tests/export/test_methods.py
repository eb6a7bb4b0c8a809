"""The methods say what each option's declaration has for its value."""

import pytest

from tests.export.paragraphs import model_methods
from tests.tables import literature, live, published

NORMAL, STUDENT = "follow a normal distribution", "follow a Student-t distribution"
LINKED, OFFSETS = "correlated with its time trend", "Designs could differ in effect"


@pytest.mark.parametrize(
    ("counts", "settings", "said"),
    [
        ((4, 0, 2, 0), {"correlated_effects": False}, {NORMAL}),
        ((4, 0, 2, 0), {"robust_heterogeneity": True}, {STUDENT, LINKED}),
        ((4, 0, 2, 0), {"correlated_effects": True, "design_effects": True}, {NORMAL, LINKED, OFFSETS}),
        ((4, 0, 0, 0), {"design_effects": True}, {NORMAL, LINKED}),
    ],
)
def test_an_option_is_told_only_where_it_can_matter(counts, settings, said):
    text = " ".join(model_methods(live(literature(counts), **settings)))
    assert {words for words in (NORMAL, STUDENT, LINKED, OFFSETS) if words in text} == said


def test_the_structure_of_the_studies_is_told_where_it_applies():
    table = published(-0.05, each=(6, 2, 4))
    plain = " ".join(model_methods(live(table[:6], correlated_effects=False)))
    table = table.assign(follow_up=[4, 8, 12] * 4, measure="first", crossover="", clusters_treatment=None)
    table.loc[1, ["study_id", "measure", "follow_up"]] = table.loc[0, "study_id"], "second", 4
    table.loc[2, "clusters_treatment"], table.loc[3, "crossover"] = 4, "yes"
    table.loc[[1, 3], "n_treatment"] = table.loc[[1, 3], "n_control"] = table.loc[0, "n_control"]
    text = " ".join(model_methods(live(table, scale="smd")))
    for phrase in (
        "1 study with several rows",
        "two measures are assumed to have a correlation of 0.6",
        "doubling of follow-up",
        LINKED,
        "may be higher or lower than that of the control groups",
        "intracluster correlation is assumed to be 0.05",
        "In these crossover trials",
        "the SD after is converted",
    ):
        assert phrase in text and phrase not in plain
    assert "split" not in text and "by their pooled SD after" not in text
    assert "by the pooled SD after" in " ".join(model_methods(live(table, scale="smd", standardiser="post")))
