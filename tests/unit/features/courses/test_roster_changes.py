"""What a later roster does to those who are in the course."""

from dataclasses import replace

import pytest

from gpudesk.adapters.freeipa.accounts import Account
from gpudesk.app.site import load_site
from gpudesk.features.courses.roster_preview import Directory, compare
from gpudesk.features.courses.store import StudentRow
from gpudesk.rosters import read_roster

SITE = load_site("salzburg")
# Made by the course, and mailed a password that she has not used yet.
MIA = Account(
    "mholm", 1, 1, "mia.holm@uni.test", None, "Mia Holm", frozenset(), None, False, "ml", False, True
)
# Had an account already.
TOM = replace(MIA, name="tvik", email="tom.vik@uni.test", full_name="Tom Vik", made_for=None)
OUTSIDER = replace(TOM, name="jmueller", email="jm@uni.test", full_name="Jörg Müller")
HEADER = "Login,Email,First name,Last name\n"
MIAS_ROW, TOMS_ROW = "mholm,mia.holm@uni.test,Mia,Holm\n", "tvik,tom.vik@uni.test,Tom,Vik\n"


def preview(text, mia=MIA, only_add=False, **mias_row):
    accounts = {account.name: account for account in (mia, TOM, OUTSIDER)}
    row = StudentRow("ml", mia.name, mia.email, "Mia", "Holm", "enrolled", by_mail=True, password_given_at=1)
    known = [row._replace(**mias_row), StudentRow("ml", TOM.name, TOM.email, "", TOM.full_name, "enrolled")]
    directory = Directory(accounts, {account.email: [account] for account in accounts.values()})
    roster = read_roster(text.encode())
    entries, left_out = compare(SITE, roster.students, directory, known, [], roster.flawed, only_add)
    return {entry.login: entry for entry in entries}, " ".join(why for _, why in left_out)


def changes(text, **settings):
    return {login: entry.change for login, entry in preview(text, **settings)[0].items()}


@pytest.mark.parametrize(
    "row",
    [
        "tvik,tom.vik@@uni.test,Tom,Vik",
        "tvik,tom.vik@uni,,",
        "tvik,tom.vik@uni,test,Tom,Vik",
        "tvik,tom.vik@uni.tset,Tom,Vik",
        "tvik,jm@uni.test,Tom,Vik",
        "jmueller,tom.vik@uni.test,Tom,Vik",
        "t vik,tom.vik@uni.test,,",
        "tivk,tom.vik@uni.test,,",
        "tivk,,Tom,Vik",
        ",tom.vik@uni.tset,,",
        ",tom.vik@uni,,",
        ",tom.vikuni.test,,",
        ",tom.vik @uni.test,,",
        ",tom.vki@uni.test,,",
        ",tomvik@uni.test,Tom,Vik",
        ",tvik@uni.tset,,",
        ",thomas@elsewhere.test,Tom,Vik",
        ",,Tom,Vik",
    ],
)
def test_a_typo_drops_nobody_and_makes_no_second_account(row):
    assert set(changes(HEADER + MIAS_ROW + row).values()) == {"stays"}


@pytest.mark.parametrize(
    "typo", ["tom.vikuni.test", "tom.vik@uni,test", "tom.vik@uni.tset", "tom.vik@@uni.test"]
)
def test_a_typo_in_a_pasted_list_drops_nobody(typo):
    assert changes(f"mia.holm@uni.test\n{typo}\njm@uni.test") == {
        "mholm": "stays",
        "tvik": "stays",
        "jmueller": "joins",
    }


def test_someone_else_still_takes_a_leavers_place():
    expected = {"mholm": "stays", "tvik": "dropped"}
    assert changes(HEADER + MIAS_ROW + ",tim.vik@uni.test,Timothy,Vik") == expected | {"tim.vik": "new"}
    assert changes(HEADER + MIAS_ROW + ",nobody@@uni.test,No,Body") == expected
    assert changes("Login,Status\nmholm,active\ntvik,withdrawn") == expected
    numbered = replace(MIA, name="s1001", email="s1001@uni.test")
    assert changes("s1002@uni.test\ntom.vik@uni.test", mia=numbered) == {
        "s1001": "dropped",
        "s1002": "new",
        "tvik": "stays",
    }


def test_someone_who_only_looks_like_a_student_can_be_added():
    assert "Only add these" in preview(HEADER + MIAS_ROW + "tvik2,,Tom,Vik")[1]
    assert changes(HEADER + "tvik2,,Tom,Vik", only_add=True) == {"tvik2": "new"}


@pytest.mark.parametrize(
    "row", ["mholm,mia.holm@uni.test,,", ",mia.holm@uni.test,Mia,Holm", ",mholm@uni.test,,"]
)
def test_a_corrected_address_gets_a_new_password(row):
    entry = preview(HEADER + TOMS_ROW + row, mia=replace(MIA, email="mia.holm@uni.tset"))[0]["mholm"]
    assert (entry.change, entry.email, entry.needs_password) == ("corrected", row.split(",")[1], True)
    assert "was mia.holm@uni.tset" in entry.note


def test_a_password_that_has_arrived_stays_when_the_address_changes():
    roster = HEADER + "mholm,mia@home.test,,"
    for settings in ({"mia": replace(MIA, has_one_time_password=False)}, {"by_mail": False}):
        entry = preview(roster, **settings)[0]["mholm"]
        assert (entry.change, entry.needs_password) == ("corrected", False)


def test_an_address_is_not_corrected_to_a_typo_nor_for_an_account_that_is_more_than_the_courses():
    for row, mia in [
        ("mholm,mia.holm@uni.tset,,", MIA),
        ("mholm,mia@home.test,,", replace(MIA, groups=frozenset({"faculty"}))),
        ("mholm,mia@home.test,,", replace(MIA, made_for="other")),
    ]:
        entry = preview(HEADER + TOMS_ROW + row, mia=mia)[0]["mholm"]
        assert (entry.change, entry.email) == ("stays", MIA.email)
        assert row.split(",")[1] in entry.note


def test_a_name_is_corrected_but_not_by_a_part_of_it():
    assert changes(HEADER + TOMS_ROW + "mholm,,Mia,Hölm")["mholm"] == "corrected"
    assert changes("Login,Name\nmholm,Holm\ntvik,Vik Tom") == {"mholm": "stays", "tvik": "stays"}


def test_a_student_who_returns_gets_a_password_only_if_none_was_ever_given():
    for given_at, needs_one in [(None, True), (1, False)]:
        entry = preview(HEADER + MIAS_ROW, state="dropped", password_given_at=given_at)[0]["mholm"]
        assert (entry.change, entry.needs_password) == ("joins", needs_one)


@pytest.mark.parametrize("name", ["Jana,Müller", "Li,Na"])
def test_a_login_under_another_name_and_address_is_not_enrolled(name):
    entries, why = preview(HEADER + f"jmueller,other@uni.test,{name}")
    assert "jmueller" not in entries
    assert "belongs to Jörg Müller (jm@uni.test)" in why


@pytest.mark.parametrize(
    ("row", "note"),
    [
        ("jmueller,,Li,Na", "the name Li Na"),
        ("jmueller,other@uni.test,,", "has other@uni.test"),
        ("jmueller,other@uni.test,Joerg Peter,Mueller", "has other@uni.test"),
        ("jmueller,jm@uni.test,MULLER,Jorg", ""),
    ],
)
def test_one_difference_from_the_account_is_pointed_out(row, note):
    entry = preview(HEADER + row)[0]["jmueller"]
    assert (entry.change, note in entry.note, bool(entry.note)) == ("joins", True, bool(note))
