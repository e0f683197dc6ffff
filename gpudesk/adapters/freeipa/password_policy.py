"""Says what FreeIPA's password policy asks for. FreeIPA's own refusals name no figures."""

from collections.abc import Mapping
from typing import Any

from gpudesk.adapters.freeipa.connection import Connection, failures_as_unreachable
from gpudesk.adapters.freeipa.session import ALREADY_EXISTS, command
from gpudesk.core.errors import Refusal

ROLE = "gpudesk password policy reader"
"""The name of the role, and of its one privilege."""
OWN_PERMISSION = "gpudesk reader - Read which password policy applies"
STOCK_PERMISSIONS = ["System: Read Group Password Policy", "System: Read Group Password Policy costemplate"]
USUAL_LENGTH = 8


class AgainstPolicy(Refusal):
    def __init__(self, why: str, length: int, policy: Mapping[str, Any] | None = None) -> None:
        """`why` is in FreeIPA's words, and `length` is the refused password's."""
        super().__init__(f"The new password was not accepted: {why}.", _next_step(why, length, policy or {}))
        self.why, self.length = why, length


def _next_step(why: str, length: int, policy: Mapping[str, Any]) -> str:
    def figure(name: str) -> int:
        return int(policy.get(name, [0])[0])

    if "too short" in why:
        if (least := figure("krbpwdminlength")) > length:
            return f"Choose one of at least {least} characters."
        usual = f" FreeIPA usually asks for at least {USUAL_LENGTH}." if length < USUAL_LENGTH else ""
        return f"Choose one of more than {length} characters.{usual}"
    if "too simple" in why:
        kinds = f"at least {least}" if (least := figure("krbpwdmindiffchars")) else "more"
        return (
            f"Mix {kinds} of these: small letters, capitals, digits and signs. Put none three times in a row."
        )
    if "Too soon" in why:
        wait = f"for {hours} h after the last change" if (hours := figure("krbminpwdlife")) else "a while"
        return f"Wait {wait}, or ask the administrator."
    return "Choose another."


def ensure_policy_reader(admin: Connection, account: str) -> list[str]:
    """Lets the account read the policies, and which one is whose. Returns what it changed. Blocks."""
    calls = [
        command(
            "permission_add",
            OWN_PERMISSION,
            ipapermright=["read"],
            type="user",
            attrs=["krbpwdpolicyreference"],
        ),
        command("privilege_add", ROLE, description="To say why a new password is refused"),
        command("privilege_add_permission", ROLE, permission=[OWN_PERMISSION, *STOCK_PERMISSIONS]),
        command("role_add", ROLE, description="Kept by `gpudesk policy worker-role`"),
        command("role_add_privilege", ROLE, privilege=[ROLE]),
        command("role_add_member", ROLE, user=[account]),
    ]
    with failures_as_unreachable():
        replies = admin.call("batch", *calls)["results"]
    changes = []
    for call, reply in zip(calls, replies, strict=True):
        if reply.get("error") and reply["error_code"] != ALREADY_EXISTS:
            raise Refusal(
                f"FreeIPA refused {call['method']}: {reply['error'].rstrip('.')}.",
                "Run this as a member of FreeIPA's group admins.",
            )
        if not reply.get("error") and reply.get("completed") != 0:
            changes.append(f"{call['method']} {call['params'][0][0]}")
    return changes
