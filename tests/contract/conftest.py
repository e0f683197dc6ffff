"""Each test here runs twice, through gpudesk's adapters: on the fakes, and on the trial cluster's real services."""

import pytest

from support.contract import Fakes, Real


@pytest.fixture(params=["fake", pytest.param("real", marks=pytest.mark.trial)])
def systems(request):
    with Fakes() if request.param == "fake" else Real(request.getfixturevalue("trial")) as systems:
        yield systems
