"""Conversions that a column of the sheet calls for. The studies are invented, but for those of nmn.csv."""

import math

from pytest import approx

from pages.data.wizard.steps import Import
from tests.studies.samples import asked, checked, imported, refusal, replied, said

EITHER = "Study,Control n,Control mean,Control dispersion,Treatment n,Treatment mean,Treatment dispersion"


def sds(result):
    return [sd for study in result.studies for sd in (study.control.post.sd, study.treatment.post.sd)]


def test_a_plain_flag_says_which_rows_hold_standard_errors():
    sheet = f"{EITHER},Kind\nA,16,10,2,25,8,3,SD\nB,16,10,0.5,25,8,0.4,SEM\nC,9,10,1,9,8,1,s.e.\n"
    for result in (imported(Import.of(sheet)), checked(sheet)):
        assert sds(result) == approx([2, 3, 2, 2, 3, 3])
        assert "Where Kind is “SEM”, the spreads were read as standard errors." in said(result)


def test_a_flag_that_is_blank_or_names_something_else_is_asked_about():
    sheet = f"{EITHER},Kind\nA,16,10,2,25,8,3,SD\nB,16,10,0.5,25,8,0.4,\nC,9,10,1,9,8,1,IQR\n"
    assert asked(Import.of(sheet)) == ["spread:Kind:", "spread:Kind:IQR"]
    assert sds(imported(replied(Import.of(sheet), {"Kind:": "se", "IQR": "out"}))) == approx([2, 3, 2, 2])


def test_a_dispersion_without_a_flag_is_never_taken_for_an_sd():
    sheet = f"{EITHER}\nA,16,10,0.5,25,8,0.4\n"
    assert "Control dispersion" in refusal(sheet)
    assert sds(imported(replied(Import.of(sheet), {"dispersions": "se"}))) == approx([2, 2])


def test_each_arm_may_have_its_own_flag():
    sheet = (
        f"{EITHER.replace('dispersion', 'SD/SEM')},Control kind,Treatment kind\nA,16,10,2,25,8,0.6,SD,SE\n"
    )
    assert sds(imported(Import.of(sheet))) == approx([2, 3])


def test_a_flag_tells_the_second_number_of_a_cell():
    sheet = "Study,Control n,Control mean,Treatment n,Treatment mean,Kind\n"
    sheet += "A,16,10 (2),25,8 (3),SD\nB,7,10 (1),7,8 (2),SEM\n"
    assert sds(imported(Import.of(sheet))) == approx([2, 3, math.sqrt(7), 2 * math.sqrt(7)])
