"""The column labels that gpudesk knows, and the row that holds them."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from gpudesk.rosters.cells import clean
from gpudesk.rosters.limits import LEADING_ROWS
from gpudesk.rosters.model import Row

# Patterns for a label in lower case, with only its letters and digits. "ID" and "User ID" are left out on
# purpose: as often as not they hold the platform's own key.
WHOSE = "(students?|user|legal|official|participant)?"
GIVEN = (
    "(first|given|fore|christian)names?|first|given|fname|vornamen?|prénoms?|voorna(a?m|men)|förnamn|fornavn"
    "|etunim(i|et)|imię|imiona|křestníjméno|keresztnév|prenume|primeironome|nomepróprio|nombredepila|adi?"
    "|имя|імя|名|名字"
)
FAMILY = (
    "(last|family|sur)names?|last|family|sn|lname|(nach|familien|zu)name|nomdefamille|(primer)?apellidos?"
    "|cognom[ei]?|sobrenome|apelido|achternaam|familienaam|efternamn|e(f|t)ternavn|sukunimi|nazwisko|příjmení"
    "|priezvisko|vezetéknév|soyadi?|фамилия|прізвище|姓|姓氏|성"
)
# Alone it is the whole name. Beside a given or a family name, it is the other part.
NAME = "name|nom|nombre|nome|naam|namn|navn|nimi|jméno|meno|név|nume|名前|이름"
AND = "(and|und|et|y|e|en|och|og|i|a|ve)?"
PATTERNS = {
    "login": "(sis|user|student)?log[io]n(id|name)?|(student)?username|(net|campus|unix)id|uid|accountname"
    "|(be)?nutzer(innen)?(name|kennung)|anmeldename|(uni|rz|login)?kennung|nomdutilisateur|(nombrede)?usuario"
    "|nomeutente|nomede(usuário|utilizador)|gebruikersnaam|användarnamn|bru[gk]ernavn|käyttäjätunnus"
    "|nazwaużytkownika|uživatelskéjméno|kullaniciadi|логин|имяпользователя|ユーザー?名|用户名",
    "email": "(student|user|primary|university|campus|school|uni)?e?mail(add?ress?e?|adres)?"
    "|(adress?e?|indirizzo|endereço)(de)?(e?mail|courriel|électronique)|courriel|(direcciónde)?correo(electrónico)?"
    "|epost(adresse?|a|aadresi)?|sähköposti(osoite)?|(адрес)?электронн(ая|ой)почт[аы]|メール(アドレス)?"
    "|(电子)?邮箱|电子邮件(地址)?|이메일(주소)?",
    "given_name": f"{WHOSE}({GIVEN})",
    "called_name": "(preferred|chosen|lived)(first|given)name|rufname|roepnaam",
    "family_name": f"{WHOSE}({FAMILY})",
    "full_name": "student(in)?|participant|teilnehmer(in)?|studierender?|étudiante?|estudiante|alumn[oa]|studente"
    f"|{WHOSE}(full|display|sortable|sort|complete|real|anzeige|voller|vollständiger|ganzer|sortierbarer|sortier)name"
    "|(students?|participant|legal|official|teilnehmer|studenten|studierenden)name|nameof(the)?student|cn"
    "|namede[rs](studierenden|teilnehmers)|nomcomplet|nom(br)?ecompleto|nominativo|volledigenaam"
    f"|fullständigtnamn|fu(ld|l)t?navn|kokonimi|фио|(学生)?(氏名|姓名)|성명"
    f"|(name)?({GIVEN}|vor|voor){AND}({FAMILY}|{NAME})|({NAME})s?{AND}({FAMILY})"
    f"|(name)?({FAMILY}|{NAME}){AND}({GIVEN})|({FAMILY}){AND}({NAME})",
    "name": NAME,
    "role": "(course|kurs)?(role|rolle)|rollestatus|rolestatus|rol|ruol[oi]",
    "status": "(enroll?ment|registration|course|teilnahme|anmelde|einschreibe?)?(status|state)",
    "enabled": "availability|available|verfügbar(keit)?|active|aktiv|enabled|enrolled|eingeschrieben",
    "disabled": "suspended|disabled|dropped|withdrawn|inactive|inaktiv|gesperrt|abgemeldet|deaktiviert",
}
SPELLED_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "\N{LATIN SMALL LETTER DOTLESS I}": "i"})
ID_FIELDS = {"login", "email"}


def _without_accents(text: str) -> str:
    """Exports and people leave accents out."""
    letters = unicodedata.normalize("NFKD", text.translate(SPELLED_OUT))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


# A plural ending is allowed: "Logins", "Vorname(n)".
LABEL = re.compile(
    "|".join(f"(?P<{kind}>(?:{_without_accents(p)})(?:e?[sn])?)" for kind, p in PATTERNS.items())
)


def _letters(label: str) -> str:
    return re.sub(r"[\W_]", "", _without_accents(clean(label).casefold()))


@lru_cache(maxsize=4096)
def kind_of(label: str) -> str | None:
    if len(label) > 60 or "@" in label:
        return None
    # "Vorname / First name" says it twice, and "First name / Last name" is the whole name.
    if "/" in label and len(kinds := {kind_of(part) for part in label.split("/")}) == 1:
        return kinds.pop() or _kind_of_whole(label)
    return _kind_of_whole(label)


def _kind_of_whole(label: str) -> str | None:
    for spelling in (label, re.sub(r"[(\[].*", "", clean(label))):  # "Login (required)"
        if known := LABEL.fullmatch(_letters(spelling)):
            return known.lastgroup
    return None


def is_given_name_first(label: str) -> bool:
    """As in "First name, Last name". Under any other label a comma follows the family name."""
    first, comma, second = label.rpartition("(")[2].partition(",")
    return bool(comma) and (kind_of(first) == "given_name" or kind_of(second) == "family_name")


def label_count(row: Row) -> int:
    """0 for a row that is no header, such as "E-mail: prof@example.edu" or one with the role "Student"."""
    if any("@" in cell for cell in row.cells):
        return 0
    kinds = {kind_of(cell) for cell in row.cells if cell} - {None}
    return len(kinds) if kinds & ID_FIELDS or len(kinds - {"enabled", "disabled"}) > 1 else 0


def find_header(rows: Sequence[Row]) -> Row | None:
    best = max(rows[:LEADING_ROWS], key=label_count, default=None)
    return best if best and label_count(best) else None
