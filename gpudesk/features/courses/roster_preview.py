"""What a roster would change: who is new, who has an account, who is dropped, and who is left out."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from gpudesk.adapters.freeipa.accounts import Account
from gpudesk.adapters.freeipa.worker_role import GROUP_PREFIXES
from gpudesk.core.settings.site import BaseSite
from gpudesk.features.courses import name_matching
from gpudesk.features.courses.store import StudentRow
from gpudesk.rosters import Student, is_login

# Each comparison of a row with a student takes time. A list with more is another class, and not one with typos.
MOST_COMPARISONS = 5_000
WHAT_A_DROP_DOES = (
    "They lose the course's GPUs and its material. Their running notebooks in the course end within about a minute, "
    "and their waiting jobs are cancelled. They keep their files and their hand-in folder."
)


class Entry(NamedTuple):
    change: str
    """new (an account is made), joins, corrected (the account's address or name changes), stays, or dropped."""
    login: str
    email: str | None
    given_name: str
    family_name: str
    note: str = ""
    """What the instructor should know before confirming."""
    needs_password: bool = False
    """The account exists, and its one-time password never reached the student."""


class LeftOut(NamedTuple):
    who: str
    why: str


class Directory(NamedTuple):
    by_login: Mapping[str, Account]
    """Has the accounts of the course's students too."""
    by_email: Mapping[str, Sequence[Account]]
    local_logins: Collection[str] = ()
    """Of the system's accounts on the hub's machine."""


def wished_login(student: Student) -> str:
    return student.login or (student.email or "").partition("@")[0]


def name_of(person: Student | StudentRow) -> str:
    return f"{person.given_name or ''} {person.family_name or ''}".strip()


def name_in(account: Account) -> str:
    """Where a roster had no name, the login stands in for it."""
    return " ".join(word for word in account.full_name.split() if word != account.name)


def compare(
    site: BaseSite,
    roster: Sequence[Student],
    directory: Directory,
    known: Collection[StudentRow],
    staff: Collection[str],
    flawed: Sequence[Student] = (),
    only_add: bool = False,
) -> tuple[list[Entry], list[LeftOut]]:
    """`known` is the course's roster so far. Nobody is dropped for a row that has a flaw or a typo."""
    comparison = _Comparison(site, directory, known, staff, roster)
    unmatched = [student for student in roster if not comparison.match(student)]
    may_guess = len(comparison.unnamed()) * (len(unmatched) + len(flawed)) <= MOST_COMPARISONS
    for student in unmatched:
        comparison.match_by_likeness(student, may_guess and not only_add)
    spelled = {
        text for student in flawed for text in (student.login, student.email, wished_login(student)) if text
    }
    for row in [] if only_add else comparison.unnamed():
        is_named = bool(spelled & {row.login, row.email}) or (
            may_guess and any(_resembles(s, row) for s in flawed)
        )
        note = "A skipped row seems to mean them, so they are not dropped." if is_named else ""
        comparison.keep(row, "stays" if is_named else "dropped", note)
    return list(comparison.entries.values()), comparison.left_out


def _resembles(student: Student, row: StudentRow) -> bool:
    """By the very same name, or by an address with a slip under no other name."""
    agree = name_matching.names_agree(name_of(student), name_of(row))
    listed, known = (name_matching.words_of(name_of(person)) for person in (student, row))
    if listed == known and len(known) > 1:
        return True
    return agree is not False and any(
        name_matching.is_mistyped(text, row.email)
        and (agree or not name_matching.differ_only_in_digits(text, row.email))
        for text in (student.login, student.email)
        if text and row.email
    )


class _Comparison:
    def __init__(
        self,
        site: BaseSite,
        directory: Directory,
        known: Collection[StudentRow],
        staff: Collection[str],
        roster: Sequence[Student],
    ) -> None:
        self._site, self._directory, self._staff = site, directory, staff
        self._known = {row.login: row for row in known}
        self._present = {row.login: row for row in known if row.state != "dropped"}
        self._domains = Counter(student.email.partition("@")[2] for student in roster if student.email)
        self._named: set[str] = set()
        self.entries: dict[str, Entry] = {}
        self.left_out: list[LeftOut] = []

    def unnamed(self) -> list[StudentRow]:
        return [self._present[login] for login in sorted(self._present.keys() - self._named)]

    def keep(self, row: StudentRow, change: str, note: str) -> None:
        self._named.add(row.login)
        self.entries[row.login] = Entry(change, row.login, row.email, row.given_name, row.family_name, note)

    def match(self, student: Student) -> bool:
        """False if no account has the row's login or its address."""
        by_login = self._directory.by_login.get(student.login or "")
        by_email = self._directory.by_email.get(student.email or "", [])
        if by_login and by_email and by_login not in by_email:
            self._named |= {account.name for account in [by_login, *by_email]}
            why = f"The address belongs to the account {by_email[0].name}, and not to {by_login.name}."
            self._leave_out(student, why)
        elif not by_login and len(by_email) > 1:
            self._named |= {account.name for account in by_email}
            self._leave_out(
                student, f"Several accounts have this address: {', '.join(a.name for a in by_email)}."
            )
        elif by_login or by_email:
            self._add_account(student, by_login or by_email[0], has_address=bool(by_email))
        elif student.login in self._present:
            self._add_new(student)
        else:
            return False
        return True

    def match_by_likeness(self, student: Student, may_guess: bool) -> None:
        """A new account beside a dropped student who is nearly the same is far more often a typo."""
        login = wished_login(student)
        row = None if login in self._named else self._present.get(login)
        if may_guess and not row:
            row = next((row for row in self.unnamed() if _resembles(student, row)), None)
        account = row and self._directory.by_login.get(row.login)
        if not (row and account):
            self._add_new(student)
            return
        agree = name_matching.names_agree(name_of(student), name_in(account))
        is_same = agree or (row.login == login and agree is None)
        is_unused = account.made_for == row.course and account.has_one_time_password
        if is_same and is_unused and student.login in (None, row.login):
            self._add_account(student, account, has_address=False)
            return
        self.keep(
            row,
            "stays",
            f"The row {student.login or student.email} seems to mean them, so they are not dropped.",
        )
        self._leave_out(
            student,
            f"This looks like {name_of(row) or row.login} ({row.email or row.login}), who is in the course. Correct "
            'the row. If it is someone else, give them a login of their own and tick "Only add these".',
        )

    def _leave_out(self, student: Student, why: str) -> None:
        self.left_out.append(LeftOut(student.login or student.email or "", why))

    def _enter(self, student: Student, entry: Entry, why_not: str) -> None:
        self._named.add(entry.login)
        if entry.login in self._staff:
            why_not = "They are one of the course's staff."
        elif entry.login in self.entries:
            why_not = why_not or f"Another row has the account {entry.login} too."
        if why_not:
            self._leave_out(student, why_not)
        else:
            self.entries[entry.login] = entry

    def _add_new(self, student: Student) -> None:
        assert self._site.courses
        login, why_not = wished_login(student), ""
        if not self._site.courses.new_accounts:
            why_not = "There is no such account, and this site makes none for courses."
        elif login in self._directory.by_login:
            why_not = f"No account has this address, and the login {login} is taken. Add a column of logins."
        elif login in self._directory.local_logins:
            why_not = f"{login} is a system account's login. Give them another, in a column of logins."
        elif not is_login(login) or login.startswith(GROUP_PREFIXES):
            why_not = f'"{login}" cannot be a login. Add a column of logins.'
        entry = Entry("new", login, student.email, student.given_name or "", student.family_name or "")
        self._enter(student, entry, why_not)

    def _add_account(self, student: Student, account: Account, has_address: bool) -> None:
        freeipa, why_not = self._site.freeipa, ""
        agree = name_matching.names_agree(name_of(student), name_in(account))
        other_address = bool(student.email and not has_address)
        row, is_present = self._known.get(account.name), account.name in self._present
        # FreeIPA's name is shown, so that a login that is somebody else's catches the eye.
        entry = Entry("stays" if is_present else "joins", account.name, account.email, "", account.full_name)
        if account.name in (freeipa.account, freeipa.worker_account, "admin"):
            why_not = "This is not a person's account."
        elif account.disabled:
            why_not = "The account is disabled."
        elif other_address and agree is False:
            why_not = (
                f"The login {account.name} belongs to {account.full_name} ({account.email or 'no address'}), "
                f"and not to {name_of(student)}. Correct the login. If it is right, list it without the name."
            )
        elif row and account.is_only_in(row.course, self._students_group):
            entry = self._corrected(student, account, row, entry, other_address)
        elif other_address:
            entry = entry._replace(
                note=f"The roster has {student.email}. Only the administrator can change the account's address."
            )
        if agree is False and entry.change != "corrected":
            entry = entry._replace(
                note=f"The roster has the name {name_of(student)}. Check that this is the same person."
            )
        self._enter(student, entry, why_not)

    @property
    def _students_group(self) -> str:
        assert self._site.courses
        return self._site.courses.students_group

    def _corrected(
        self, student: Student, account: Account, row: StudentRow, entry: Entry, other_address: bool
    ) -> Entry:
        """An account that this course made follows its roster."""
        notes = []
        if other_address and self._has_typo_in_domain(student.email or "", account.email or ""):
            other_address = False
            notes.append(f"The roster has {student.email}, which looks like a typo. The address stays.")
        elif other_address:
            entry = entry._replace(change="corrected", email=student.email)
            notes.append(f"The address was {account.email or 'missing'}.")
        # A login alone, under a wholly different name, may be another person's row.
        is_sure = student.email or name_matching.names_agree(name_of(student), name_in(account)) is not False
        if is_sure and name_matching.is_new_name(name_of(student), account.full_name):
            entry = entry._replace(
                change="corrected", given_name=student.given_name or "", family_name=student.family_name or ""
            )
            notes.append(f"The name was {name_in(account) or 'missing'}.")
        went_astray = row.password_given_at is None or (other_address and row.by_mail)
        needs_password = account.has_one_time_password and not row.password and went_astray
        if needs_password and entry.change != "stays":
            entry = entry._replace(needs_password=True)
            notes.append("They have not signed in yet, and get a new one-time password.")
        return entry._replace(note=" ".join(notes))

    def _has_typo_in_domain(self, listed: str, known: str) -> bool:
        new, old = (address.partition("@")[2] for address in (listed, known))
        return new != old and name_matching.is_slip(new, old) and self._domains[old] >= self._domains[new]
