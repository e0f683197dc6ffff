"""Brings FreeIPA, the folders and Slurm to a course's roster. Any step can be cut short and run again."""

from datetime import UTC, datetime

from sqlalchemy import Connection

from gpudesk.adapters import storage
from gpudesk.adapters.freeipa.accounts import Account, NewAccount
from gpudesk.core import names
from gpudesk.core.database import events
from gpudesk.core.errors import Refusal
from gpudesk.core.periodic import Backoff
from gpudesk.features.courses import lab_booking
from gpudesk.features.courses import store as courses
from gpudesk.features.courses.account_updates import correct
from gpudesk.features.courses.course_actions import allowance
from gpudesk.features.courses.store import FETCH_FILES_SECONDS, CourseRow, StudentRow
from gpudesk.runtime.slurm_accounts import reconcile_accounts
from gpudesk.runtime.worker import Worker, log

SECONDS = 0.5
FIRST_PAUSE_SECONDS = 2
LONGEST_PAUSE_SECONDS = 60
# Small enough for the progress bar to move, and for other requests to get their turn at FreeIPA.
CHUNK = 25
SLURM_REFUSED = (
    "Slurm has refused a change, so some may not be able to start yet. This is tried again by itself."
)


class CourseReconciler:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._retries: dict[tuple[str, str], Backoff] = {}
        """By course and version."""
        self._without_owner: set[str] = set()

    async def reconcile(self) -> None:
        worker = self._worker
        for course in await worker.db(courses.every) if worker.site.courses else []:
            if await self._follow_owner(course):
                continue
            if SLURM_REFUSED in course.problem and worker.applied and not worker.failed_steps:
                await worker.db(
                    courses.note, course.name, problem=course.problem.replace(SLURM_REFUSED, "").strip()
                )
            key = (course.name, course.version)
            retry = self._retries.get(key) or Backoff(
                worker.clock, FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS
            )
            if course.applied == course.version or retry.is_waiting:
                continue
            try:
                problem = await Enrolment(worker, course).apply()
            except Exception as error:
                cause = (
                    error.cause if isinstance(error, Refusal) else "The worker failed, and its log says why."
                )
                log.warning(
                    "Cannot apply %s for now. %s", course.name, cause, exc_info=not isinstance(error, Refusal)
                )
                retry.note(has_failed=True)
                self._retries[key] = retry
                await worker.db(courses.note, course.name, problem=f"{cause} This is tried again by itself.")
            else:
                await worker.db(courses.note, course.name, applied=course.version, problem=problem)

    async def _follow_owner(self, course: CourseRow) -> bool:
        """Whether the owner has just stopped teaching, or begun again. The course is then applied anew."""
        if not self._worker.applied or _owner_teaches(self._worker, course) != (
            course.name in self._without_owner
        ):
            return False
        await self._worker.db(courses.revise, course.name)
        self._without_owner ^= {course.name}
        return True


def _owner_teaches(worker: Worker, course: CourseRow) -> bool:
    """A group that FreeIPA gives as empty is more likely a fault, so nobody loses anything by it."""
    groups_of, instructors = (
        worker.applied.groups_of if worker.applied else {},
        set(allowance(worker).instructors),
    )
    if not instructors.isdisjoint(groups_of.get(course.owner, ())):
        return True
    return all(instructors.isdisjoint(groups) for groups in groups_of.values())


class Enrolment:
    def __init__(self, worker: Worker, course: CourseRow) -> None:
        self._worker, self._course, self._freeipa = worker, course, worker.provisioning
        self._students_group = allowance(worker).students_group
        self._staff = course.staff if _owner_teaches(worker, course) else course.assistants
        self._accounts: dict[str, Account] = {}
        self._failed: dict[str, str] = {}
        """Those who cannot be in the course."""
        self._flawed: dict[str, str] = {}
        """Those who are in it, with something amiss."""

    async def apply(self) -> str:
        """Returns what went wrong for the course as a whole without stopping it."""
        worker, course = self._worker, self._course
        rows = await worker.db(courses.students, course.name)
        self._accounts = await self._freeipa.accounts([*course.staff, *(row.login for row in rows)])
        waiting = [row for row in rows if row.state == "waiting"]
        for row in waiting:
            account = self._accounts.get(row.login)
            if row.is_made_here and account and (flaw := await correct(worker, course, row, account)):
                self._flawed[row.login] = flaw
        await self._make_accounts([row for row in waiting if row.login not in self._accounts])
        wanted = [row.login for row in rows if row.state in ("waiting", "enrolled")]
        gid = await self._fill(names.course_group(course.name), [*self._staff, *wanted])
        dropped, former = (
            [row.login for row in rows if row.state == "dropped"],
            names.former_students_group(course.name),
        )
        # They keep the CPU profile, to fetch their files.
        dropped_gid = (
            await self._fill(former, dropped) if dropped or await self._freeipa.members(former) else None
        )
        await self._set_expiries()
        folder = self._course_folder(gid, wanted, dropped_gid, dropped)
        problem = await self._make_folders(folder, [*self._staff, *(row.login for row in waiting)])
        await self._progress(95)
        await reconcile_accounts(worker)
        await lab_booking.keep_reservations(worker)
        await worker.db(self._record, rows)
        of_staff = [
            f"{name}: {why}" for name, why in (self._failed | self._flawed).items() if name in course.staff
        ]
        return " ".join([problem, *of_staff, SLURM_REFUSED if worker.failed_steps else ""]).strip()

    async def _make_accounts(self, rows: list[StudentRow]) -> None:
        expires = _expiry(self._course.ends_at)
        allowed = [row for row in rows if row.password and allowance(self._worker).new_accounts]
        for start in range(0, len(allowed), CHUNK):
            new = [
                NewAccount(row.login, row.given_name, row.family_name, row.email, row.password or "")
                for row in allowed[start : start + CHUNK]
            ]
            for login, made in (await self._freeipa.add_accounts(self._course.name, new, expires)).items():
                if isinstance(made, str):
                    self._failed[login] = made
                else:
                    self._accounts[login] = made
            await self._progress(85 * (start + len(new)) // len(allowed))
        for row in rows:
            if row.login not in self._accounts:
                self._failed.setdefault(
                    row.login, "There is no such account any more. Upload the roster again."
                )

    async def _fill(self, group: str, logins: list[str]) -> int:
        gid = await self._freeipa.ensure_group(group)
        wanted = {login for login in logins if login in self._accounts}
        self._failed |= await self._freeipa.change_members(
            group, wanted, await self._freeipa.members(group) - wanted
        )
        await self._freeipa.nest(group, self._students_group, self._course.phase != "over")
        await self._progress(90)
        return gid

    async def _set_expiries(self) -> None:
        """An account whose expiry an administrator has lifted, or that they have given a group, is theirs now."""
        others = set(self._worker.site.login_groups) - {self._students_group}
        ends = await self._worker.db(courses.last_ends)
        due: dict[datetime, list[str]] = {}
        for login, account in self._accounts.items():
            wanted = _expiry(ends.get(login, self._course.ends_at))
            is_theirs = not account.expires or (account.groups & others and wanted < account.expires)
            if account.made_for and not is_theirs and account.expires != wanted:
                due.setdefault(wanted, []).append(login)
        for expires, logins in due.items():
            self._flawed |= await self._freeipa.set_expiry(logins, expires)

    def _course_folder(
        self, gid: int, students: list[str], dropped_gid: int | None, dropped: list[str]
    ) -> storage.CourseFolder:
        uids = {login: account.uid for login, account in self._accounts.items()}
        return storage.CourseFolder(
            self._course.name,
            gid,
            [uids[login] for login in self._staff if login in uids],
            [(login, uids[login]) for login in students if login in uids and login not in self._failed],
            dropped_gid,
            tuple(uids[login] for login in dropped if login in uids),
            uids.get(self._course.owner) if self._course.owner in self._staff else None,
        )

    async def _make_folders(self, folder: storage.CourseFolder, newcomers: list[str]) -> str:
        site = self._worker.site
        wanted = (login for login in newcomers if login in self._accounts and login not in self._failed)
        # Whoever SSSD does not know yet gets their home at their first start.
        accounts = await self._worker.unix_accounts.known(wanted)
        groups = {n: site.group_of({*self._accounts[n].groups, self._students_group}) or "" for n in accounts}
        records = await self._worker.records()
        homes = [
            storage.Home.of(account, records.rules_of(site, n, groups[n]).storage_gb)
            for n, account in accounts.items()
        ]
        *of_homes, of_folder = await self._worker.storage.ensure([*homes, folder])
        self._flawed |= {
            login: f"The home folder: {why}" for login, why in zip(accounts, of_homes, strict=True) if why
        }
        return f"The course folder: {of_folder}" if of_folder else ""

    def _record(self, connection: Connection, rows: list[StudentRow]) -> None:
        now = courses.get(connection, self._course.name)
        # A roster that has come since may have corrected a row. The next run records that one.
        is_latest = now and now.revision == self._course.revision
        joined = []
        for row in (row for row in rows if is_latest and row.state in ("waiting", "enrolled")):
            account, failure = self._accounts.get(row.login), self._failed.get(row.login)
            if row.state == "waiting" and (failure or not account):
                courses.change_student(connection, row, state="failed", problem=failure)
            elif row.state == "waiting" and account:
                is_ours = account.made_for == row.course
                # A new account hears of it with its password, and a corrected one knows.
                joined += [row.login] if row.uid is None and not is_ours else []
                # Somebody else may have made the account since the preview, with another password.
                values = {
                    "uid": account.uid,
                    "is_made_here": is_ours,
                    **({} if is_ours else {"password": None}),
                }
                courses.change_student(
                    connection, row, state="enrolled", problem=self._flawed.get(row.login, ""), **values
                )
            elif problem := failure or self._flawed.get(row.login):
                courses.change_student(connection, row, problem=problem)
        if joined:
            text = (
                f"You are now in the course {self._course.title}. Its cards are on the page Start a notebook."
            )
            events.record(connection, events.GPUDESK, "enrolled in a course", text, tell=joined)
        if self._course.phase == "ended" and self._course.applied.endswith("open"):
            text = f"The course {self._course.name} has ended. Its GPUs are closed, and its files are kept."
            events.record(connection, events.GPUDESK, "course ended", text, tell=[self._course.owner])

    async def _progress(self, percent: int) -> None:
        await self._worker.db(courses.note, self._course.name, percent=percent, problem="")


def _expiry(course_end: float) -> datetime:
    return datetime.fromtimestamp(int(course_end) + FETCH_FILES_SECONDS, UTC)
