"""Finds the keys of a site file that do not go together, and words each mistake with its key and a suggestion."""

import difflib
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from zoneinfo import available_timezones

from gpudesk.core.settings.install_mistakes import install_mistakes
from gpudesk.core.settings.site import BaseSite
from gpudesk.core.settings.values import Mistake, suggest


def meaning_mistakes(site: BaseSite) -> list[Mistake]:
    return list(_unknown_names(site)) or [
        *_profiles_that_cannot_run(site),
        *_access(site),
        *install_mistakes(site),
        *_database(site),
        *site.mistakes(),
        *_waiting_and_idling(site),
        *_on_demand(site),
        *_shares_and_slices(site),
        *(_rules_that_need_gpudesks_accounts(site) if site.slurm.has_own_accounts else _compiled(site)),
        *_parent_account(site),
        *_courses(site),
        *_reserved_groups(site),
        *_rules_and_time_zone(site),
    ]


def _unknown_names(site: BaseSite) -> Iterator[Mistake]:
    uses = [
        *((f"nodes.{name}.gpus", gpu, "gpus") for name, node in site.nodes.items() for gpu in node.gpus),
        *((f"partitions.{name}.nodes", n, "nodes") for name, p in site.partitions.items() for n in p.nodes),
        *((f"profiles.{name}.partition", p.partition, "partitions") for name, p in site.profiles.items()),
        *((f"profiles.{name}.gpu", p.gpu, "gpus") for name, p in site.profiles.items() if p.gpu),
        *((f"groups.{name}.profiles", p, "profiles") for name, g in site.groups.items() for p in g.profiles),
    ]
    uses += [
        (f"nodes.{name}.partitions", p, "partitions") for name, n in site.nodes.items() for p in n.partitions
    ]
    uses += [
        (f"gpus.{name}.slice_of", gpu.slice_of, "gpus") for name, gpu in site.gpus.items() if gpu.slice_of
    ]
    uses += [(f"profiles.{name}.exclude", n, "nodes") for name, p in site.profiles.items() for n in p.exclude]
    if site.projects:
        uses += [("projects.created_by", group, "groups") for group in site.projects.created_by]
    if site.courses:
        uses += [("courses.instructors", group, "groups") for group in site.courses.instructors]
        uses += [("courses.profiles", profile, "profiles") for profile in site.courses.profiles]
        uses.append(("courses.students_group", site.courses.students_group, "groups"))
    if site.notebook.while_waiting:
        uses.append(("notebook.while_waiting", site.notebook.while_waiting, "profiles"))
    if site.on_demand:
        uses.append(("on_demand.editor", site.on_demand.editor, "profiles"))
    for key, name, section in uses:
        if name not in (known := getattr(site, section)):
            yield Mistake(key, f"There is no [{section}.{name}].", suggest(name, known))


def _profiles_that_cannot_run(site: BaseSite) -> Iterator[Mistake]:
    for name, profile in site.profiles.items():
        if profile.gpu and site.partitions[profile.partition].shares_cpus:
            problem = f'The profile "{name}" has a GPU, and needs CPUs of its own.'
            yield Mistake(
                f"partitions.{profile.partition}.shares_cpus", problem, "Give it another partition."
            )
        elif profile.gpu and not any(profile.gpu in node.gpus for node in site.nodes_of(profile.partition)):
            problem = f'No node of the partition "{profile.partition}" has the GPU "{profile.gpu}".'
            yield Mistake(f"profiles.{name}.gpu", problem, "Name another GPU or another partition.")
        elif not site.most_that_fit(profile):
            problem = f"No node of its partition has {profile.cpus} CPUs and {profile.memory_gb} GB."
            also = ", or exclude fewer nodes" if profile.exclude else ""
            yield Mistake(f"profiles.{name}", problem, f"Lower cpus or memory_gb{also}.")


def _waiting_and_idling(site: BaseSite) -> Iterator[Mistake]:
    if (name := site.notebook.while_waiting) and site.profiles[name].gpu:
        yield Mistake("notebook.while_waiting", f'The profile "{name}" has a GPU.', "Name one without.")
    elif name and not site.hub.named_servers:
        yield Mistake(
            "notebook.while_waiting", "This takes a second server.", "Set hub.named_servers to 1 or more."
        )
    if (idle := site.idle) and not idle.warning_minutes < idle.minutes_while_others_wait <= idle.minutes:
        problem = "It has to be longer than warning_minutes, and no longer than minutes."
        yield Mistake("idle.minutes_while_others_wait", problem, "Change one of the three.")


def _on_demand(site: BaseSite) -> Iterator[Mistake]:
    profiles = {name for name, profile in site.profiles.items() if profile.on_demand}
    for name in sorted(profiles):
        if not site.profiles[name].gpu:
            yield Mistake(f"profiles.{name}.on_demand", "This profile has no GPU.", "Take on_demand out.")
        elif not site.on_demand:
            problem = "JupyterLab needs a profile of its own."
            yield Mistake(
                f"profiles.{name}.on_demand", problem, "Add [on_demand], and name that as its editor."
            )
    if not (settings := site.on_demand):
        return
    if site.profiles[settings.editor].gpu:
        yield Mistake("on_demand.editor", f'The profile "{settings.editor}" has a GPU.', "Name one without.")
    if settings.editor == site.notebook.while_waiting:
        problem = "An editor's profile has no card, and this is the one to work in while waiting."
        yield Mistake("on_demand.editor", problem, "Give the editors a profile of their own.")
    if settings.minutes_while_others_wait > settings.minutes:
        yield Mistake(
            "on_demand.minutes_while_others_wait", "It is longer than minutes.", "Change one of the two."
        )
    # A member of any group may be in a course.
    in_courses = site.courses.profiles if site.courses else []
    for name, group in site.groups.items():
        if profiles & {*group.profiles, *in_courses} and settings.editor not in group.profiles:
            problem = "Its members can get a GPU on demand, but not the profile that JupyterLab then runs in."
            yield Mistake(f"groups.{name}.profiles", problem, f'Add "{settings.editor}".')


def _shares_and_slices(site: BaseSite) -> Iterator[Mistake]:
    for name, gpu in site.gpus.items():
        if gpu.shares and gpu.slice_of:
            yield Mistake(f"gpus.{name}.shares", "A MIG slice is not shared further.", "Take shares out.")
        elif gpu.shares and not gpu.memory_gb:
            yield Mistake(f"gpus.{name}.memory_gb", "A share is a part of the GPU's memory.", "Add it.")
    for name, profile in site.profiles.items():
        partition = site.partitions[profile.partition]
        if profile.share and not (profile.gpu and site.gpus[profile.gpu].shares):
            yield Mistake(
                f"profiles.{name}.share", "Its GPU has no shares.", "Set shares in its [gpus] table."
            )
        elif profile.share and (partition.leave_one_gpu or partition.max_gpus):
            problem = "Its partition counts whole GPUs, which shares would get round."
            yield Mistake(f"profiles.{name}.share", problem, "Name a partition without such limits.")
        elif partition.best_effort_hours and not profile.gpu:
            yield Mistake(
                f"profiles.{name}.partition", "Best effort is for GPU profiles.", "Name another partition."
            )


def _rules_that_need_gpudesks_accounts(site: BaseSite) -> Iterator[Mistake]:
    """Nothing would hold anyone to them."""
    parent = site.slurm.parent_account
    tables = [
        ("", site, ["projects", "courses"]),
        *(
            (f"partitions.{name}.", partition, ["leave_one_gpu", "max_gpus", "approval", "best_effort_hours"])
            for name, partition in site.partitions.items()
        ),
        *(
            (f"groups.{name}.", group, ["max_gpu_jobs", "max_waiting_jobs", "gpu_hours", "priority"])
            for name, group in site.groups.items()
        ),
    ]
    for prefix, table, keys in tables:
        for key in keys:
            fits_below_parent = key in ("courses", "gpu_hours")
            if getattr(table, key) == type(table).model_fields[key].default or (parent and fits_below_parent):
                continue
            if fits_below_parent:
                mend = "Name an account for gpudesk to keep it in, as slurm.parent_account."
            else:
                mend = 'Take it out and set any limit with sacctmgr, or set slurm.accounts = "gpudesk".'
            problem = "Below a parent account, gpudesk keeps only courses and GPU hours."
            if not parent:
                problem = 'With slurm.accounts = "existing", gpudesk puts no rules into Slurm.'
            yield Mistake(prefix + key, problem, mend)


def _parent_account(site: BaseSite) -> Iterator[Mistake]:
    if not (parent := site.slurm.parent_account):
        return
    if not site.slurm.has_own_accounts:
        problem = 'With slurm.accounts = "gpudesk", gpudesk keeps all of Slurm\'s rules.'
        yield Mistake("slurm.parent_account", problem, 'Take it out, or set slurm.accounts = "existing".')
    if parent == "root" or parent != parent.lower():
        problem = "It has to be an account below root, in lower case as Slurm keeps it."
        yield Mistake("slurm.parent_account", problem, "See `sacctmgr show account`.")
    elif site.names.is_own(parent):
        problem = "gpudesk's own accounts have names like this."
        yield Mistake("slurm.parent_account", problem, f'Set slurm.prefix = "{site.names.prefix}2".')
    for name in (name for name, group in site.groups.items() if group.gpu_hours and group.account):
        problem = "GPU hours are counted in an account that gpudesk makes."
        yield Mistake(f"groups.{name}.account", problem, "Take out either this or gpu_hours.")


def _compiled(site: BaseSite) -> Iterator[Mistake]:
    """What stands in the way of generating Slurm's configuration, accounts and QOS."""
    existing = 'set slurm.accounts = "existing".'
    for section in ("groups", "profiles"):
        for name, table in getattr(site, section).items():
            for key in (key for key in ("account", "qos") if getattr(table, key)):
                problem = "gpudesk makes this site's accounts and QOS."
                yield Mistake(f"{section}.{name}.{key}", problem, f"Take it out, or {existing}")
    for section in ("nodes", "profiles"):
        for name in (name for name, table in getattr(site, section).items() if not table.memory_gb):
            problem = "gpudesk's rules share out each node's memory."
            yield Mistake(f"{section}.{name}.memory_gb", problem, f"Give 1 or more, or {existing}")
    for name in (name for name, gpu in site.gpus.items() if not gpu.typed):
        problem = "gpudesk's limits go by GPU type."
        yield Mistake(f"gpus.{name}.typed", problem, f"Take it out, or {existing}")
    for section in ("gpus", "partitions"):
        for name in (name for name in getattr(site, section) if name != name.lower()):
            problem = "This name becomes part of limits and QOS, which Slurm keeps in lower case."
            yield Mistake(f"{section}.{name}", problem, f"Write it in lower case, or {existing}")
    yield from _mixed_shares(site)
    yield from _partition_rules(site)
    yield from _group_rules(site)


def _mixed_shares(site: BaseSite) -> Iterator[Mistake]:
    for name, node in site.nodes.items():
        if len({bool(site.gpus[model].shares) for model in node.gpus}) > 1:
            problem = "Slurm takes a node out of service if only some of its GPUs have shares."
            yield Mistake(f"nodes.{name}.gpus", problem, "Give shares to all of its models, or to none.")
    for name in site.partitions:
        if len({site.gpus[model].shares for model in site.models_in(name)} - {None}) > 1:
            problem = (
                "Its GPUs are split into different numbers of shares, and Slurm weighs all shares alike."
            )
            yield Mistake(
                f"partitions.{name}.nodes", problem, "Give them the same number, or a partition each."
            )


def _partition_rules(site: BaseSite) -> Iterator[Mistake]:
    for name, partition in site.partitions.items():
        if partition.leave_one_gpu and any(sum(node.gpus.values()) == 1 for node in site.nodes_of(name)):
            problem = "One of its nodes has a single GPU, which nobody could then use."
            yield Mistake(f"partitions.{name}.leave_one_gpu", problem, "Move that node to another partition.")
        if partition.approval and not (partition.max_gpus or 99) < partition.approval.max_gpus:
            problem = "An approval has to give more GPUs than the partition's own max_gpus."
            yield Mistake(
                f"partitions.{name}.approval", problem, "Set max_gpus on both, the approval's higher."
            )
        elif partition.approval and partition.best_effort_hours:
            yield Mistake(
                f"partitions.{name}.approval", "Best effort takes no approvals.", "Take one of them out."
            )


def _group_rules(site: BaseSite) -> Iterator[Mistake]:
    for name, rules in site.groups.items():
        if rules.max_waiting_jobs is not None and not rules.max_gpu_jobs:
            problem = "Slurm counts waiting jobs only together with running ones."
            yield Mistake(f"groups.{name}.max_waiting_jobs", problem, "Set max_gpu_jobs too.")


def _reserved_groups(site: BaseSite) -> Iterator[Mistake]:
    for name in site.login_groups:
        if name.startswith(("project-", "course-")):
            problem = "Groups whose names begin like this are the ones that users create."
            yield Mistake(f"groups.{name}", problem, "Use a FreeIPA group with another name.")


def _courses(site: BaseSite) -> Iterator[Mistake]:
    if not (courses := site.courses):
        return
    trusted = [*site.admin_groups, *site.approver_groups, *courses.instructors]
    if courses.students_group in [*trusted, *(site.projects.created_by if site.projects else [])]:
        problem = "Everyone on a roster joins this group, and would get its other rights."
        yield Mistake("courses.students_group", problem, "Name a group that is only for them.")
    for name in courses.profiles:
        if not site.profiles[name].gpu:
            yield Mistake(
                "courses.profiles", f'"{name}" has no GPU.', "Give it to the students' group instead."
            )


def _rules_and_time_zone(site: BaseSite) -> Iterator[Mistake]:
    if site.rules.must_accept and not site.rules.text.strip():
        yield Mistake("rules.must_accept", "There is nothing to accept.", "Write rules.text.")
    try:
        site.zone  # noqa: B018
    except (KeyError, ValueError, OSError):
        close = difflib.get_close_matches(site.time_zone.title(), available_timezones(), n=1, cutoff=0.5)
        suggestion = f'Did you mean "{close[0]}"?' if close else 'Write one like "Europe/Vienna".'
        yield Mistake("time_zone", f"There is no time zone {site.time_zone!r}.", suggestion)


def _access(site: BaseSite) -> Iterator[Mistake]:
    if site.hub.batchspawner_port in range(site.hub.first_port, site.hub.proxy_api_port + 1):
        problem = "gpudesk needs this port itself, as one of the four from hub.first_port."
        yield Mistake("hub.batchspawner_port", problem, "Set hub.first_port to 8091, for example.")
    if site.hub.subdomains and not re.match(r"https?://[^:]*[a-z]", site.hub.public_url or ""):
        problem = "Subdomains need the hub's public host name."
        yield Mistake("hub.subdomains", problem, 'Set hub.public_url, like "https://gpu.example.edu".')
    if site.sso and not site.hub.public_url:
        problem = "The provider has to send people back to the hub's public address."
        yield Mistake("sso", problem, 'Set hub.public_url, like "https://gpu.example.edu".')
    if bool(site.hub.certificate) != bool(site.hub.key):
        yield Mistake(
            "hub.key", "A certificate and its key go together.", "Set both hub.certificate and hub.key."
        )
    elif not site.hub.certificate and not site.hub.listen.startswith("127."):
        problem = "Passwords would cross the network unencrypted."
        yield Mistake("hub.listen", problem, "Set hub.certificate and hub.key, or listen on 127.0.0.1.")


def _database(site: BaseSite) -> Iterator[Mistake]:
    for key, path in site.database:
        if path and PurePosixPath(path).is_relative_to(site.hub.state_folder):
            yield Mistake(
                f"database.{key}",
                "It lies in hub.state_folder, whose files gpudesk replaces.",
                'Move it beside the site file, as "/etc/gpudesk/database-url".',
            )
    if site.database.portal_url_file and not site.database.url_file:
        yield Mistake("database.portal_url_file", "It is for MariaDB.", "Set url_file too, or take it out.")
