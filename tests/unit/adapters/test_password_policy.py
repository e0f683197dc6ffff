import pytest

from gpudesk.adapters.freeipa.password_policy import AgainstPolicy


@pytest.mark.parametrize(
    ("why", "length", "said"),
    [
        (
            "Password is too short",
            5,
            "Choose one of more than 5 characters. FreeIPA usually asks for at least 8.",
        ),
        ("Password is too short", 10, "Choose one of more than 10 characters."),
        ("Too soon to change password", 20, "Wait a while, or ask the administrator."),
        ("Password reuse not permitted", 20, "Choose another."),
    ],
)
def test_where_the_policy_cannot_be_read_only_what_is_certain_is_said(why, length, said):
    assert AgainstPolicy(why, length, {}).next_step == said
