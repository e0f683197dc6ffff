import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudesk.adapters.slurm.job_request import Resources
from gpudesk.app.site import load_site
from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.policy import choice
from gpudesk.policy.associations import wanted_accounting
from gpudesk.policy.offers import may_log_in, offers_for

SITE = load_site("salzburg")
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 60) | st.floats() | st.text(max_size=12),
    lambda inner: st.lists(inner, max_size=2),
    max_leaves=3,
)


def choose(site, groups, options, minutes_left):
    return choice.choose(site, offers_for(site, groups), options, minutes_left)


def test_cpus_and_memory_grow_with_the_gpus():
    chosen = choose(SITE, {"faculty"}, {"profile": "a6000", "gpus": "3", "hours": 48.0}, {})
    assert chosen.resources == Resources(
        "a6000", "gpudesk-faculty", "gpudesk-faculty", "a6000", 3, 12, 72, 2880
    )


def test_with_no_options_the_first_profile_starts():
    resources = choose(SITE, {"students"}, {}, {}).resources
    assert resources == Resources("rtx2080ti", "gpudesk-students", "gpudesk-rtx2080ti-cpu", "", 0, 1, 4, 120)


def test_someone_in_two_groups_gets_one_set_of_rules():
    assert {offer.group for offer in offers_for(SITE, {"students", "faculty"}).values()} == {"faculty"}
    assert list(wanted_accounting(SITE, {"tutor": {"students", "faculty"}}).members) == [
        ("gpudesk-faculty", "tutor")
    ]


def test_an_admin_may_log_in_but_start_nothing():
    assert may_log_in(SITE, {"gpudesk-admins"})
    assert not may_log_in(SITE, {"ipausers"})
    with pytest.raises(NotAllowed, match="None of your groups"):
        choose(SITE, {"gpudesk-admins"}, {}, {})


def test_a_run_must_fit_into_the_gpu_hours_that_are_left():
    def ask(minutes_left, **options):
        return choose(
            SITE, {"students"}, {"profile": "rtx2080ti", **options}, {"gpudesk-students": minutes_left}
        )

    assert (ask(119).minutes, ask(50).minutes, ask(50, hours=0.83).minutes, ask(15).minutes) == (
        105,
        45,
        50,
        15,
    )
    with pytest.raises(NotAllowed, match=r"at most 3\.25 hours"):
        ask(200, hours=4)
    with pytest.raises(NotAllowed, match=r"at most 0\.75 hours"):
        ask(50, hours=1)
    with pytest.raises(NotAllowed, match="used up but for 14 min, and the shortest run takes 15"):
        ask(14)
    with pytest.raises(NotAllowed, match=r"used up\."):
        ask(0)
    assert ask(0, profile="cpu", hours=8).minutes == 480


@given(
    st.fixed_dictionaries(
        {},
        optional={
            "profile": st.sampled_from(list(SITE.profiles)) | ANY_JSON,
            "gpus": ANY_JSON,
            "hours": ANY_JSON,
        },
    )
)
def test_whatever_a_student_sends_is_refused_or_within_their_limits(options):
    try:
        resources = choose(SITE, {"students"}, options, {}).resources
    except Refusal as refusal:
        assert refusal.cause
        assert refusal.next_step
    else:
        assert (resources.partition, resources.gpus) in [("rtx2080ti", 0), ("rtx2080ti", 1), ("editors", 0)]
        assert 15 <= resources.minutes <= 480
