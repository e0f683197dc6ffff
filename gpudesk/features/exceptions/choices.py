"""What an exception can give someone."""

from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import BaseSite
from gpudesk.policy.records import Extras

MOST_DAYS = 366


def profiles_for(site: BaseSite, group: str | None) -> dict[str, str]:
    """Their titles. Best effort and a GPU on demand need a QOS and an editor that only a group can have."""
    own = site.groups[group].profiles if group else ()
    return {
        name: profile.title
        for name, profile in site.profiles.items()
        if profile.gpu and name not in own
        if not (profile.on_demand or site.partitions[profile.partition].best_effort_hours)
    }


def require_effect(site: BaseSite, user: str, group: str, extras: Extras, has_gpu_hours: bool) -> None:
    rules, leave_out = site.groups[group], "Leave that out."
    if extras == Extras():
        raise Refusal("This would give nothing.", "Name GPU hours, storage, a longest run or a profile.")
    if extras.gpu_hours and not has_gpu_hours:
        raise Refusal(f"gpudesk sets no limit on the GPU hours of {user}.", leave_out)
    if extras.storage_gb and not (rules.storage_gb and site.storage.quotas):
        raise Refusal(f"gpudesk sets no quota on the home folder of {user}.", leave_out)
    if 0 < extras.max_hours <= rules.max_hours:
        raise Refusal(f"Jobs of {user} may run for {rules.max_hours} hours already.", "Give more than that.")
    if not set(extras.profiles) <= (others := profiles_for(site, group)).keys():
        listed = ", ".join(f"{title} ({name})" for name, title in others.items())
        raise Refusal(
            f"{user} has that profile already, or an exception cannot give it.",
            f"Choose from: {listed}." if listed else leave_out,
        )
