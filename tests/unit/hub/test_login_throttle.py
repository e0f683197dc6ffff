import asyncio
from collections import Counter

import pytest

from gpudesk.adapters.freeipa.connection import Unreachable
from gpudesk.adapters.freeipa.passwords import WrongLogin
from gpudesk.core.errors import Refusal
from gpudesk_spawner.auth import login_throttle as throttle
from gpudesk_spawner.auth.login_throttle import (
    FAILURES_PER_ADDRESS,
    FAILURES_PER_NAME,
    LoginThrottle,
    address_of,
)
from support.idle_manager import SteppedClock


class Door:
    def __init__(self):
        self.clock = SteppedClock()
        self.throttle = LoginThrottle(self.clock)

    def knock(self, name, outcome=None, address="192.0.2.1"):
        async def attempt():
            async with self.throttle.attempt(address, name):
                if outcome:
                    raise outcome

        try:
            asyncio.run(attempt())
        except Refusal as refusal:
            return refusal.status
        return 200


@pytest.fixture
def door():
    return Door()


def test_a_name_is_barred_from_one_address_for_a_while(door):
    spellings = ["ada", "ADA", "ada@REALM", " ada"] * FAILURES_PER_NAME
    assert Counter(door.knock(name, WrongLogin()) for name in spellings)[403] == FAILURES_PER_NAME
    assert (door.knock("ada"), door.knock("ada", address="192.0.2.2"), door.knock("bob")) == (429, 200, 200)
    door.clock.now += throttle.WINDOW_SECONDS
    assert door.knock("ada") == 200


def test_an_outage_counts_against_nobody(door):
    assert {door.knock("ada", Unreachable("down")) for _ in range(2 * FAILURES_PER_ADDRESS)} == {503}
    assert (door.knock("ada"), max(door.clock.sleeps)) == (200, 0)


def test_a_class_of_500_that_mistypes_twice_each_never_waits(door):
    for number in range(500):
        tries = [door.knock(f"s{number}", outcome) for outcome in (WrongLogin(), WrongLogin(), None)]
        assert tries == [403, 403, 200]
    assert max(door.clock.sleeps) == 0


def test_trying_many_names_is_slowed_even_with_one_good_account(door):
    answers = Counter()
    for number in range(1000):
        answers[door.knock(f"s{number}", WrongLogin())] += 1
        door.knock("stolen")
    assert answers[403] <= FAILURES_PER_ADDRESS + throttle.MORE_FOR_EACH_PERSON + throttle.SLOW_LANE_LENGTH
    door.clock.now += throttle.SLOW_LANE_LENGTH * throttle.SLOW_LANE_SECONDS
    assert door.knock("classmate") == 200


@pytest.mark.parametrize(
    ("header", "address"),
    [
        ("192.0.2.1", "192.0.2.1"),
        ("198.51.100.9, 192.0.2.1", "192.0.2.1"),
        ("198.51.100.9,192.0.2.1,127.0.0.1", "192.0.2.1"),
        ("::ffff:192.0.2.1", "192.0.2.1"),
        ("2001:db8::1:2", "2001:db8::/64"),
        ("198.51.100.9,nonsense,::1", "loopback"),
        ("", "loopback"),
    ],
)
def test_the_address_is_the_one_that_a_proxy_saw(header, address):
    assert address_of(header) == address
