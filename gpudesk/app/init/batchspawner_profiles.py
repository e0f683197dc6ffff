"""The old hub's spawner, or each of wrapspawner's profiles, as the site file's profiles."""

from collections.abc import Iterator

from gpudesk.app.init import sbatch_lines
from gpudesk.app.init.draft import Draft, Table, new_name
from gpudesk.app.init.form_profiles import profiles_for_form, profiles_for_moss
from gpudesk.app.init.job_profiles import profiles_for_job, take_terms
from gpudesk.app.init.losses import Loss, in_sentences
from gpudesk.app.init.old_hub import OldHub
from gpudesk.app.init.old_spawner import SpawnerClass, has_form, job_settings
from gpudesk.core.verdict import some
from gpudesk.core.wording import one_line

Choice = tuple[str, str, SpawnerClass, Table]
"""As wrapspawner has it: title, key, class and settings."""


def converted_profiles(draft: Draft, old: OldHub) -> Table:
    profiles: Table = {}
    losses: dict[str, list[Loss]] = {}
    for title, key, spawner, overrides in _choices(draft, old):
        lost: list[Loss] = []
        try:
            converted = _convert(
                draft, old, title, spawner, job_settings(old, spawner, overrides, lost), lost
            )
        except ValueError as why:
            converted, lost = {}, [Loss(f"all of it, as {why}")]
        for name, profile in converted.items():
            profiles[new_name(key if key and len(converted) == 1 else f"{key} {name}", profiles)] = profile
        losses.setdefault(title, []).extend(lost)
    draft.not_carried_over += in_sentences(losses)
    if not profiles:
        draft.to_check.append(
            "None of the old hub's jobs became a profile, so these follow from the partitions."
        )
    elif unused := draft.settings["gpus"].keys() - {profile["gpu"] for profile in profiles.values()}:
        draft.to_check.append(
            f"No profile has the GPUs {some(unused)}, as none of the old hub's had. "
            "`gpudesk init other.toml` writes profiles for them, to copy."
        )
    return profiles


def _choices(draft: Draft, old: OldHub) -> Iterator[Choice]:
    spawner = SpawnerClass.of(old.take("JupyterHub", "spawner_class") or "LocalProcessSpawner")
    sections = [*spawner.classes[::-1], "ProfilesSpawner"]
    entries = next(filter(None, (old.peek(name, "profiles") for name in sections)), None)
    if "profiles" not in " ".join(spawner.classes).lower() and not (entries and spawner.unknown):
        yield "", "", spawner, {}
        return
    own = dict(spawner.settings)
    inherited = own.pop("profiles") if isinstance(own.get("profiles"), list) else []
    lost = [
        *spawner.lost_code(),
        *(Loss(f"{spawner.classes[-1]}.{key}", "{}, set in the class") for key in own),
    ]
    draft.not_carried_over += in_sentences({"": lost})
    for entry in next(filter(None, (old.take(name, "profiles", list) for name in sections)), inherited):
        match entry:
            case [str(title), str(key), child, dict(overrides)]:
                yield one_line(title)[:200] or key, key, SpawnerClass.of(child), overrides
            case _:
                draft.not_carried_over.append("A profile that is not (title, key, class, settings).")


def _convert(
    draft: Draft, old: OldHub, title: str, spawner: SpawnerClass, settings: Table, lost: list[Loss]
) -> Table:
    """Raises ValueError."""
    lost += sbatch_lines.without_effect(settings)
    # wrapspawner shows no form of its profiles' classes.
    is_form = not title and has_form(old, spawner)
    options = sbatch_lines.options_of(settings, is_form)
    terms, profiles = take_terms(options, lost), dict[str, Table]()
    if any(options.values()) or not is_form:
        try:
            for profile in profiles_for_job(draft, title, options, lost):
                profiles[new_name(profile["gpu"] or "cpu", profiles)] = profile
        except ValueError as why:
            if not is_form:
                raise
            lost.append(Loss(f"the job that its form began with, as {why}"))
    if is_form:
        taken = {(profile["partition"], profile["gpu"]) for profile in profiles.values()}
        for name, profile in _in_place_of_form(draft, old, spawner, settings, lost).items():
            if (profile["partition"], profile["gpu"]) not in taken:
                profiles[new_name(name, profiles)] = profile
    return {name: profile | terms for name, profile in profiles.items()}


def _in_place_of_form(
    draft: Draft, old: OldHub, spawner: SpawnerClass, settings: Table, lost: list[Loss]
) -> Table:
    if "MOSlurmSpawner" in spawner.classes:
        given = (old.take(name, "partitions", dict) for name in spawner.classes[::-1])
        if partitions := next(filter(None, given), None):
            return profiles_for_moss(draft, partitions, lost)
    draft.to_check.append(
        "The old spawner may have let users choose their job, so there is a profile for each partition and "
        "GPU model. Take out those that it did not offer."
    )
    return profiles_for_form(draft, sbatch_lines.fixed_options(settings), lost)
