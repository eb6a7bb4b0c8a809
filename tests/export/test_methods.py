"""The methods say what each option's declaration has for its value."""

import pytest

from pages.export.methods import model_methods
from tests.tables import literature, live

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
