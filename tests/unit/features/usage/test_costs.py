import csv
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpudesk.app.site import load_site, site_path
from gpudesk.core.errors import Refusal
from gpudesk.features.usage.costs import compare, costs_csv
from gpudesk.features.usage.settings import CloudOffer

COSTS = load_site("salzburg").costs
# The comparison that Uray, Hirsch, Katzinger and Gadermayr publish, in EUR at 32% use.
PUBLISHED = {
    1: (25_950, 2_057, 2_947),
    2: (27_400, 4_114, 5_895),
    3: (27_680, 6_171, 8_842),
    11: (29_920, 22_627, 32_420),
    16: (31_320, 32_912, 47_156),
}


def test_the_command_gives_the_published_table_without_a_cluster(gpudesk):
    figures = json.loads(gpudesk("cost", "--site", "salzburg", "--usage", "0.32", "--json").stdout)
    assert figures["break_even_month"] == {"azure": 11, "google": 16}
    assert (round(figures["gpu_hours_per_month"]), figures["prices_as_of"]) == (1843, "2021-10")
    for month, published in PUBLISHED.items():
        totals = [figures["own"], figures["cloud"]["google"], figures["cloud"]["azure"]]
        assert [each[month - 1] for each in totals] == pytest.approx(published, abs=1)


def test_the_power_formula_moves_google_to_month_17():
    for figures in (
        compare(COSTS, 0.32, by_formula=True),
        compare(COSTS.model_copy(update={"electricity_per_month": None}), 0.32),
    ):
        assert round(figures["electricity_per_month"]) == 382
        assert figures["break_even_month"] == {"azure": 11, "google": 17}


def test_with_little_use_owning_wins_late_or_never(gpudesk):
    assert compare(COSTS, 0.04, months=1)["break_even_month"] == {"azure": 304, "google": None}
    assert [edge["usage"] for edge in compare(COSTS, 0.04)["band"]] == [0.1, 0.7]
    assert "never" in gpudesk("cost", "--site=salzburg", "--usage=0").stdout


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.integers(0, 30), st.lists(st.integers(0, 20), min_size=1, max_size=4), st.integers(0, 20))
def test_the_winning_month_is_the_one_from_which_owning_stays_cheaper(purchase, labour, rent):
    offers = {"x": CloudOffer(name="X", per_gpu_hour=0, per_month=rent)}
    changes = {"purchase": purchase, "labour_per_month": labour, "electricity_per_month": 1, "cloud": offers}
    figures = compare(COSTS.model_copy(update=changes), 0.5, months=200)
    pairs = enumerate(zip(figures["own"], figures["cloud"]["x"], strict=True), 1)
    last_lost = max((month for month, (own, rented) in pairs if own >= rented), default=0)
    assert figures["break_even_month"]["x"] == (None if last_lost == 200 else last_lost + 1)


@pytest.mark.parametrize(
    ("use", "months"), [(32, 36), (-0.1, 36), (float("nan"), 36), (0.3, 0), (0.3, 10**9)]
)
def test_a_use_or_a_span_that_cannot_be_is_refused(use, months):
    with pytest.raises(Refusal, match="Give"):
        compare(COSTS, use, months)


def test_a_site_without_costs_or_electricity_is_told_what_to_add(gpudesk, tmp_path):
    assert "Add a [costs] section" in gpudesk("cost", "--site=stars", "--usage=0.3").stderr
    lines = site_path("salzburg").read_text().splitlines()
    path = tmp_path / "site.toml"
    path.write_text("\n".join(line for line in lines if not line.startswith(("electricity", "power"))))
    with pytest.raises(Refusal, match="costs: It says nothing of electricity"):
        load_site(str(path))


@pytest.mark.parametrize(
    ("days", "is_too_early", "said"),
    [
        (1, True, "only 1 day. That is too early"),
        (27, True, "needs 28"),
        (28, False, "holds only if"),
        (365, False, ""),
        (None, False, ""),
    ],
)
def test_a_verdict_says_how_much_history_it_rests_on(days, is_too_early, said):
    found = compare(COSTS, 0.32, measured_days=days)
    assert (found["is_too_early"], found["usage_is_measured"]) == (is_too_early, days is not None)
    assert said in found["caveat"] if said else found["caveat"] is None


def test_no_offer_s_name_becomes_a_formula():
    costs = COSTS.model_copy(update={"cloud": {"x": CloudOffer(name=" =1+1", per_gpu_hour=1)}})
    heading, first = csv.reader(costs_csv(costs, compare(costs, 0.5, months=1)).splitlines())
    assert (heading[2], first[:3]) == ("' =1+1", ["1", "25950.0", "2880.0"])
