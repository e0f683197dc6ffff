"""Tells the students from the others whom a learning platform lists."""

import re

from gpudesk.rosters.cells import short, value_of
from gpudesk.rosters.model import NoStudent, NotInClass

STUDENT_ROLE = re.compile(
    r"stud|member|mitglied|participant|teilnehm|learner|lernende|schüler|hörer|^s$"
    r"|tudiant|élève|alumn|alun[oa]|deelnemer|opiskelija|öğrenci|студент|学生|學生|학생"
)
OTHER_ROLE = re.compile(
    r"tutor|teach|instructor|lecturer|professor|assist|grader|observer|designer|admin|manager|staff|guest"
    r"|enseignant|tuteur|profesor|docent|lärare|opettaja"
    r"|dozent|dozier|lehr|trainer|leit(er|ung)|hilfskraft|betreu|studentview|\b(ta|gast|hiwi)\b"
)
NOT_ENROLLED = re.compile(
    r"wait|warte|nachrück|drop|withdr|cancel|suspend|disabled|deleted|removed|reject|denied|ina[ck]tiv"
    r"|dea[ck]tiv|unenrol|unavailable|gesperrt|abgemeldet|abgelehnt|storniert|ausgetragen|exmatrikuliert"
    r"|\b(not|nicht) (enrol|regist|admit|a[ck]t|avail|current|zugel|angem|eingeschr|verfüg)"
)
YES = {"yes", "y", "true", "1", "x", "ja", "j", "wahr"}
NO = {"no", "n", "false", "0", "nein", "falsch"}
KINDS = ("role", "status", "enabled", "disabled")
# Canvas's and Blackboard's stand-ins for a teacher's preview.
TEST_NAMES = {"test student", "testteilnehmer", "test teilnehmer", "teststudent"}
TEST_LOGIN = re.compile(r"[0-9a-f]{40}|.*_previewuser")


def require_enrolled(kind: str, label: str, cell: str) -> None:
    """Raises NotInClass if the cell says that this is no enrolled student, and NoStudent if that is unknown."""
    value = value_of(cell).lower()
    says_no = value in YES if kind == "disabled" else value in NO or OTHER_ROLE.search(value)
    if says_no or NOT_ENROLLED.search(value):
        raise NotInClass(f'Not an enrolled student: {label} is "{short(cell)}".')
    # A status can be anything ("passed", "Bachelor"), but a role has to say student.
    if kind == "role" and value and not STUDENT_ROLE.search(value):
        raise NoStudent(f'The role "{short(cell)}" is unknown. If it means a student, write "Student" there.')


def is_test_student(login: str, given_name: str, family_name: str) -> bool:
    return f"{given_name} {family_name}".strip().lower() in TEST_NAMES or bool(TEST_LOGIN.fullmatch(login))
