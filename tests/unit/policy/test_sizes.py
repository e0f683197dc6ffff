"""How large a job may be, and that no mix of jobs leaves a GPU without its CPUs and RAM."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpudesk.app.site import Site, load_site
from gpudesk.core.errors import Refusal
from gpudesk.policy import sizes
from gpudesk.policy.choice import choose
from gpudesk.policy.offers import offers_for

SALZBURG = load_site("salzburg")


def chosen(site=SALZBURG, group="faculty", profile="a6000", **options):
    return choose(site, offers_for(site, [group]), {"profile": profile, **options}, {})


def with_nodes(**nodes):
    settings = SALZBURG.model_dump(exclude_none=True)
    settings["nodes"] |= nodes
    settings["partitions"]["a6000"]["nodes"] = list(nodes)
    return Site.model_validate(settings)


@pytest.mark.parametrize(
    ("asked", "gets"),
    [
        ({}, (4, 24)),
        ({"cpus": "", "memory_gb": None, "gpus": 2}, (8, 48)),
        ({"cpus": " 42", "memory_gb": 97}, (42, 97)),
        ({"cpus": 84, "gpus": 2}, (84, 48)),
        ({"group": "students", "profile": "rtx2080ti", "cpus": 2, "memory_gb": "8"}, (2, 8)),
        ({"profile": "cpu", "cpus": 4, "memory_gb": 16}, (4, 16)),
    ],
)
def test_a_job_gets_the_size_that_it_asks_for(asked, gets):
    resources = chosen(**asked).resources
    assert (resources.cpus, resources.memory_gb) == gets


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ({"cpus": 43}, "43 CPUs .* and 1 GPU. The rest is kept .* at most 42, or more GPUs"),
        ({"memory_gb": 400, "gpus": 3}, "400 GB of RAM .* at most 291\\."),
        ({"group": "students", "profile": "rtx2080ti", "cpus": 5}, "group's rules allow no more"),
        ({"profile": "cpu", "cpus": 5}, "at most 4"),
        ({"cpus": 0}, "whole number from 1 to 42"),
        ({"memory_gb": "1.5"}, "whole number"),
        ({"memory_gb": "16G"}, "Give a number"),
        ({"cpus": True}, "Give a number"),
        ({"modules": "cuda; id"}, '"cuda;" is not a module'),
        ({"modules": ["--force"]}, "not a module"),
        ({"modules": "a " * 21}, "more than 20"),
        ({"modules": "cuda", "image": "base"}, "do not reach into an image"),
    ],
)
def test_what_is_too_large_or_no_size_is_refused(asked, said):
    with pytest.raises(Refusal, match=said):
        chosen(**asked)


def test_a_large_job_keeps_off_the_nodes_where_it_would_take_anothers_part():
    small, large = ({"cpus": cpus, "memory_gb": 200, "gpus": {"a6000": 4}} for cpus in (32, 128))
    site = with_nodes(small=small, large=large)
    assert [chosen(site, cpus=cpus).resources.exclude for cpus in (8, 9)] == ["", "small"]


def test_a_profiles_modules_come_first_and_stay_out_of_an_image():
    profile = SALZBURG.profiles["a6000"].model_copy(update={"modules": ["cuda/12.4"]})
    site = SALZBURG.model_copy(update={"profiles": SALZBURG.profiles | {"a6000": profile}})
    assert chosen(site, modules="fftw, cuda/12.4").modules == ("cuda/12.4", "fftw")
    assert chosen(site, image="base").modules == ()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(1, 8), st.integers(8, 200), st.integers(32, 900), st.booleans())
def test_the_largest_jobs_on_every_gpu_fit_beside_all_jobs_without_one(gpus, spare_cpus, spare_gb, is_shared):
    node = {"cpus": 4 * gpus + spare_cpus, "memory_gb": 24 * gpus + spare_gb, "gpus": {"a6000": gpus}}
    settings = with_nodes(c2=node).model_dump(exclude_none=True)
    settings["partitions"]["editors"]["shares_cpus"] = is_shared
    settings["profiles"]["cpu"]["partition"] = "a6000"
    site = Site.model_validate(settings)
    each = sizes.largest(site, offers_for(site, ["faculty"])["a6000"], 1)
    editors, others = (sizes.room_without_gpus(site, name) for name in ("editors", "a6000"))
    assert each.holds(sizes.Size(4, 24))
    assert gpus * each.cpus + others.cpus + (0 if is_shared else editors.cpus) <= node["cpus"]
    assert gpus * each.memory_gb + others.memory_gb + editors.memory_gb <= node["memory_gb"]
    assert sizes.oversubscribed(site) == ({"editors", "a6000"} if is_shared else set())
