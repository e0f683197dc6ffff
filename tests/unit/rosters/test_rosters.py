import csv
import io
import json
import subprocess
import sys
import zipfile
from contextlib import suppress

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from gpudesk.core.errors import Refusal
from gpudesk.features.courses.roster_cli import app
from gpudesk.rosters import MAX_BYTES, MAX_ROWS, Student, UnclearColumns, is_login, read_roster

INES = Student("inunez", "inunez@uni.test", "Inés", "Núñez Roca")
BJORN = Student("b.gross2", "bg@uni.test", "Björn", "Groß")
CLASS = [INES, BJORN]
ROWS = [["Login", "E-mail", "First name", "Last name"], list(INES), list(BJORN)]
PLAIN = "".join(",".join(row) + "\n" for row in ROWS)
NO_EMAIL = [student._replace(email=None) for student in CLASS]
NO_LOGIN = [student._replace(login=None) for student in CLASS]


def read(text, columns=None):
    return read_roster(text.encode(), columns)


def logins(roster):
    return [student.login for student in roster.students]


def workbook(hidden=(), **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def zipped(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def edited_workbook(old, new):
    with zipfile.ZipFile(io.BytesIO(workbook(Class=ROWS))) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts["xl/worksheets/sheet2.xml"]
    return zipped({name: content.replace(old, new) for name, content in parts.items()})


@given(
    order=st.permutations(range(4)),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]),
    titles=st.lists(
        st.sampled_from([[], ["", ""], ["Kurs 7, Gruppe; B"], ["E-Mail", "p@uni.test"]]), max_size=3
    ),
    case=st.sampled_from([str, str.upper, str.lower]),
    pad=st.sampled_from(["", " ", "\xa0"]),
)
def test_how_a_file_is_saved_changes_nothing(order, separator, quoting, newline, encoding, titles, case, pad):
    rows = [[*map(case, ROWS[0])], *([case(s.login), case(s.email), *s[2:]] for s in CLASS)]
    writer = csv.writer(file := io.StringIO(), delimiter=separator, quoting=quoting, lineterminator=newline)
    writer.writerows([*titles, *([pad + row[at] + pad for at in order] for row in rows), [""] * 4])
    assert read_roster(file.getvalue().encode(encoding)).students == CLASS


@pytest.mark.parametrize(
    ("text", "students"),
    [
        ("Name;Vorname(n);RZ-Kennung\nNúñez Roca;Inés;inunez\nGroß;Björn;b.gross2", NO_EMAIL),
        ("Name,Surname,NetID (required)\nInés,Núñez Roca,inunez\nBjörn,Groß,b.gross2", NO_EMAIL),
        ("Name, Vorname;Anmeldename\nNúñez Roca, Inés;inunez\nGroß, Björn;b.gross2", NO_EMAIL),
        ('Student,ID,SIS Login ID\n"Núñez Roca, Inés",1,inunez\n"Groß, Björn",2,b.gross2', NO_EMAIL),
        ('Name,Login\n"Núñez Roca, Inés",#inunez\n"Groß, Björn",#b.gross2', NO_EMAIL),
        ('Name,Login\n"Núñez Roca, Inés",="inunez"\n"Groß, Björn" ,\'b.gross2', NO_EMAIL),
        ("Name;Username\nNúñez Roca, Inés;inunez@uni.test\nGroß, Björn;BG@uni.test", NO_LOGIN),
        ("sep=:\n" + PLAIN.replace(",", ":"), CLASS),
        (PLAIN.replace("é", "e\u0301").replace("inunez,", "\u200binunez,"), CLASS),
        (PLAIN.replace("Login", "\uff2cogin").replace("Inés", "\x1b[32mInés\x1b[0m"), CLASS),
        ("Login,Surname\njo\u2013d,D\u2019Arcy", [Student("jo-d", None, None, "D'Arcy")]),
        (PLAIN + PLAIN + "Total,2\n", CLASS),
        ("Name,Login,Email\nLi Na,lna,n/a", [Student("lna", None, None, "Li Na")]),
        ('"Núñez Roca, Inés" <inunez@uni.test>; "Groß, Björn" <bg@uni.test>', NO_LOGIN),
        ("An: Núñez Roca, Inés <inunez@uni.test>; Groß, Björn <bg@uni.test>;", NO_LOGIN),
        ("'Núñez Roca, Inés' <inunez@uni.test>,\nGroß, Björn\n <mailto:bg@uni.test>", NO_LOGIN),
        ('"Núñez Roca,\n Inés" <inunez@uni.test>, "Groß, Björn" <bg@uni.test>', NO_LOGIN),
        ("Email\nNúñez Roca, Inés <inunez@uni.test>\nGroß, Björn <bg@uni.test>", NO_LOGIN),
    ],
)
def test_layouts(text, students):
    assert read(text).students == students


@pytest.mark.parametrize(
    "labels",
    [
        "Username;Email address;First name;Surname",
        "user_name;E-Mail;Given Name(s);Family Name",
        "NetID;Student Email;Student's First Name;Legal Last Name",
        "Benutzername / Username;E-Mail / Email;Vorname / First name;Nachname / Last name",
        "Nom d\u2019utilisateur;Adresse de courriel;Prénom;Nom de famille",
        "Login;Adresse e-mail;PRENOM;NOM",
        "Nombre de usuario;Dirección de correo;Nombre;Apellido(s)",
        "Nome utente;Indirizzo email;Nome;Cognome",
        "Nome de usuário;Endereço de e-mail;Nome;Sobrenome",
        "Gebruikersnaam;E-mailadres;Voornaam;Achternaam",
        "Användarnamn;E-postadress;Förnamn;Efternamn",
        "Brukernavn;E-post;Fornavn;Etternavn",
        "Käyttäjätunnus;Sähköpostiosoite;Etunimi;Sukunimi",
        "Nazwa użytkownika;Adres e-mail;Imię;Nazwisko",
        "Uživatelské jméno;E-mail;Jméno;Příjmení",
        "Kullan\u0131c\u0131 ad\u0131;E-posta;Ad;Soyad",
        "Логин;Адрес электронной почты;Имя;Фамилия",
        "ユーザ名;メールアドレス;名;姓",
        "Login;이메일;이름;성",
    ],
)
def test_labels_in_other_words_and_languages(labels):
    assert read("\n".join([labels, *(";".join(student) for student in CLASS)])).students == CLASS


@pytest.mark.parametrize(
    ("labels", "cells"),
    [
        ("Full name;Sortable name", "Mia Holm;Holm, Mia"),
        ("Sortable Name;Name;Display name", "Holm, Mia;Mia Holm;Mimi Holm"),
        ("Student;Student Name", "Mia Holm;Holm, Mia"),
        ("Name;Sortierbarer Name", "Mia Holm;Holm, Mia"),
        ("Full name;First name;Last name", "Mia Holm;Mia;Holm"),
        ("Name;Sortable name;First name", "Holm;Holm, Mia;Mia"),
        ("Name;First name", "Holm, Mia;Mia"),
        ("Name;First name", "Mia Holm;Mia"),
        ("Full name;Last name", "Mia Holm;Holm"),
        ("Rufname;Vorname;Nachname", "Mimi;Mia;Holm"),
        ("Preferred first name;Last name", "Mia;Holm"),
        ("Name (Last, First)", "Holm, Mia"),
        ("Name (First, Last)", "Mia, Holm"),
        ("Nachname, Vorname", "Holm, Mia"),
        ("Vorname, Name", "Mia, Holm"),
        ("Last name / First name", "Holm, Mia"),
        ("Apellidos y nombre", "Holm, Mia"),
        ("Nom, Prénom", "Holm, Mia"),
        ("氏名", "Holm, Mia"),
    ],
)
def test_names_in_one_column_or_in_several(labels, cells):
    assert read(f"{labels};Login\n{cells};mholm\nPrinted today").students == [
        Student("mholm", None, "Mia", "Holm")
    ]


@pytest.mark.parametrize(
    "label",
    ["First name / Last name", "Vor- und Nachname", "Nom complet", "Nombre y apellidos", "Naam", "姓名"],
)
def test_a_whole_name_without_a_comma_stays_whole(label):
    assert read(f"{label};Login\nMia Holm;mholm").students == [Student("mholm", None, None, "Mia Holm")]


@pytest.mark.parametrize(
    "text",
    [
        "ab1\ncd\n",
        "AB1\r\n\r\n CD ",
        "ab1, cd",
        "ab1;\ncd;\n",
        "Logins:\nab1\ncd",
        "Lab B, winter term\nab1\n#ef\ncd\nab1",
        "a@uni.test; c@uni.test",
        "a@uni.test c@uni.test",
        "a@uni.test,\nc@uni.test",
        "a@uni.test, Chen, Wei; Cy <c@uni.test>",
        "a@uni.test <a@uni.test>, c@uni.test",
    ],
)
def test_bare_lists(text):
    found = [student.login or student.email for student in read(text).students]
    assert found == (["a@uni.test", "c@uni.test"] if "@" in text else ["ab1", "cd"])


def test_skipped_rows_have_a_spreadsheets_number_and_a_reason():
    roster = read(
        "sep=,\nLab B\n\nName,Login,Role,Status,Email\n"
        '"Two\nLines",ok1,Student,passed,\n'
        "A,a1,Teaching Assistant,,\nB,b1,Student,Waitlisted,\nC,c1,Wizard,,\nD,,,,\nE,4711,,,\nF,-rf,,,\n"
        'G,g1,,,g@@uni\nRoe, Jo,jroe,,,\n"Student, Test",t1,,,\nH,h_previewuser,,,\nTwo Lines,OK1,,,\n'
    )
    assert logins(roster) == ["ok1"]
    whys = [
        "Above",
        "Assistant",
        "Waitlisted",
        "Wizard",
        "No login",
        "number",
        "not a login",
        "not an e-mail",
    ]
    whys += ["More cells", "test student", "test student", "Repeats row 4."]
    assert [skipped.row for skipped in roster.skipped] == [1, *range(5, 16)]
    for skipped, why in zip(roster.skipped, whys, strict=True):
        assert why in skipped.why


@pytest.mark.parametrize(
    ("label", "stays", "goes"),
    [
        ("Availability", "Yes", "No"),
        ("Gesperrt", "nein", "ja"),
        ("Suspended", "0", "1"),
        ("Status", "zugelassen", "nicht zugelassen"),
        ("Rollen", "Teilnehmer/in", "Studentische Hilfskraft"),
        ("Rolle/Status", "Mitglied", "Warteliste"),
        ("Rôles", "Étudiant", "Enseignant"),
        ("Role", "Gasthörer", "Student, Tutor"),
    ],
)
def test_only_enrolled_students_stay(label, stays, goes):
    assert logins(read(f"Login;{label}\nstays;{stays}\ngoes;{goes}")) == ["stays"]


def test_duplicates_complete_each_other():
    roster = read(PLAIN.replace("inunez,", ",", 1) + "INUNEZ,inunez@uni.test,,\nb.gross2,,Bo,Groß")
    assert roster.students == CLASS
    assert [skipped.why for skipped in roster.skipped] == [
        "Repeats row 2.",
        "Repeats row 3, under another name.",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Login,Username\nab1,cd2", '"Login" and "Username"'),
        ("First name,Last name,User ID\nJo,Roe,jroe", "No column is labelled"),
        ("jroe,Jo,Roe\nlna,Na,Li", "no known column labels"),
        ("jroe,jroe@uni.test", "no known column labels"),
        ("jroe,Jo,Roe", "no known column labels"),
        ("Roe, Jo", "no known column labels"),
        ("jo roe", "no known column labels"),
        ("Roe\nLi", "a name or a login"),
        ("Kürzel\njroe\nlna", "Row 1"),
        ("Login,Name,Student\njroe,Lab B,Jo Roe", '"Name" and "Student"'),
        ("Login,Name\n4711,Jo Roe", "is a number"),
    ],
)
def test_unclear_columns_are_not_guessed(text, cause):
    with pytest.raises(UnclearColumns, match=cause):
        read(text)


def test_columns_that_agree_or_are_empty_are_clear():
    assert logins(read("Login,NetID,Username\n,ab1,AB1")) == ["ab1"]


@pytest.mark.parametrize(
    ("top", "label"), [("", "Column 3"), ("Cours 7\nNom;Prénom;Identifiant\n", "Identifiant")]
)
def test_picked_columns(top, label):
    text = top + "Núñez Roca;Inés;inunez\nGroß;Björn;b.gross2\n"
    with pytest.raises(UnclearColumns) as unclear:
        read(text)
    assert unclear.value.columns[2] == (label, ["inunez", "b.gross2"])
    assert read(text, {"login": 2, "given_name": 1, "family_name": 0}).students == NO_EMAIL


def test_picked_columns_still_leave_tutors_out():
    assert logins(read("User ID,Name,Role\nab1,A,Student\ncd2,C,Tutor", {"login": 0})) == ["ab1"]


@pytest.mark.parametrize(
    "columns", [{"login": 4}, {"login": -1}, {"given_name": 2}, {"login": 0, "email": 0}, {"shoe": 1}]
)
def test_impossible_picks(columns):
    with pytest.raises(Refusal):
        read(PLAIN, columns)


def test_workbook_with_titles_numbers_and_other_sheets():
    rows = [["Lab B"], [], *([None, *row] for row in ROWS), [None, 4711.0, None, "Jo", "Roe", "a note"]]
    roster = read_roster(workbook(Notes=[["Bring laptops"]], Class=rows, Old=ROWS[:2], hidden=["Old"]))
    assert roster.students == CLASS
    assert [skipped[:2] for skipped in roster.skipped] == [
        (1, "Lab B"),
        (6, "4711, Jo, Roe, a note"),
        (1, 'Sheet "Notes"'),
    ]


def test_workbook_that_misstates_its_size():
    assert read_roster(edited_workbook(b'ref="A1:D3"', b'ref="A1:A1"')).students == CLASS


REFUSED = {
    "empty": b" \n,,\n",
    "no students": b"Login,Name\n",
    "Row 2 has a quotation mark": b'Login,Name\nab1,"Roe\ncd2,Li\n',
    "Rows 2 and 3": b"Login,Email\nab1,a@uni.test\nab1,b@uni.test",
    "second table": b"Login,Surname\nab1,Roe\nSurname,Login\nLi,cd2",
    "old Excel": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500),
    "PDF": b"%PDF-1.7\n",
    "web page": b"<html><table><tr><td>Login",
    "not text": b"\x89PNG\r\n\x1a\n" + bytes(range(256)),
    "OpenDocument": zipped({"content.xml": "<a/>"}),
    "not an Excel workbook": zipped({"word/document.xml": "<a/>"}),
    "damaged": workbook(Class=ROWS)[:900],
    '"A" and "B"': workbook(A=ROWS, B=ROWS[:2]),
    "5 MB": b"a" * (MAX_BYTES + 1),
    "unpacked": zipped({"xl/sharedStrings.xml": bytes(MAX_BYTES + 1)}),
    "10,000 rows": b"a1\n" * (MAX_ROWS + 1),
    "1,000 columns": b"Login" + b",x" * 1000,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_the_cause(cause):
    with pytest.raises(Refusal, match=cause):
        read_roster(REFUSED[cause])


def test_the_largest_class_is_complete():
    assert len(read("Login\n" + "".join(f"s{n}\n\n" for n in range(MAX_ROWS))).students) == MAX_ROWS


def test_is_login():
    assert all(map(is_login, ["a", "J.Roe-2", "_x", "4711a", "host$", "a" * 32]))
    assert not any(map(is_login, ["", "-a", "4711", "a b", "a\n", "jörg", "a/b", "..", "a$b", "a" * 33]))


PIECES = [*',;\t\n"<>@# \x1b\u202e', "Login", "Email", "Name", "Role", "ab1", "Roe", "a@uni.test", "sep="]


@given(st.binary() | st.lists(st.sampled_from(PIECES), max_size=30).map("".join).map(str.encode))
def test_any_file_gives_sound_students_or_a_refusal(content):
    with suppress(Refusal):
        roster = read_roster(content)
        for student in roster.students:
            assert is_login(student.login) if student.login else student.email
        assert not {"\x1b", "\n", "\u202e"} & {
            c for row in roster.students + roster.skipped for v in row for c in str(v)
        }


@pytest.fixture
def check(tmp_path):
    def run(text, *options):
        (tmp_path / "class.csv").write_text(text, encoding="utf-8")
        return CliRunner().invoke(app, [str(tmp_path / "class.csv"), *options], catch_exceptions=False).stdout

    return run


def test_command_prints_json_and_counts_columns_from_one(check):
    with pytest.raises(Refusal, match=r"(?s)2\. Column 2: jroe.*--column"):
        check("Roe,jroe")
    with pytest.raises(Refusal, match="from 1"):
        check("Roe,jroe", "--column", "login=0")
    assert json.loads(check("Roe,jroe", "--json", "--column", "login=2")) == [
        {"login": "jroe", "email": None, "given_name": None, "family_name": None}
    ]


def test_command_prints_names_as_text(check):
    printed = check("Login,Surname\nab1,[/red]:smile:\x1b[2J\n\x1b[31m,[bold]x")
    assert "[/red]:smile:" in printed
    assert "[bold]x" in printed
    assert "\x1b" not in printed


def test_command_starts_without_openpyxl():
    code = "import sys, gpudesk.features.courses.roster_cli; sys.exit('openpyxl' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
