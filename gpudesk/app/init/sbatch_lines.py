"""Works out which sbatch options a set of batchspawner's settings comes to."""

import math
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import jinja2

from gpudesk.app.init.losses import Loss

SHORT = {
    **{"p": "partition", "t": "time", "c": "cpus-per-task", "n": "ntasks", "N": "nodes", "G": "gpus"},
    **{"A": "account", "q": "qos", "o": "output", "e": "error", "J": "job-name", "D": "chdir"},
    **{"C": "constraint", "w": "nodelist", "x": "exclude", "M": "clusters"},
}
# What SlurmSpawner's own script asks for. It leaves req_account, req_qos and req_ngpus unused.
STOCK_OPTIONS = {
    **{"partition": "partition", "runtime": "time", "memory": "mem", "gres": "gres"},
    **{"nprocs": "cpus-per-task", "reservation": "reservation"},
}
STOCK_SCRIPT = "".join(
    f"{{% if {k} %}}#SBATCH --{o}={{{{{k}}}}}\n{{% endif %}}" for k, o in STOCK_OPTIONS.items()
)
STOCK_SCRIPT += "#SBATCH {{options}}\n"
HOOK = "GPUDESK_HOOK"
# What any script says, and gpudesk says too.
USUAL_OPTIONS = {
    **dict.fromkeys(["output", "error"], f"{HOOK}.*"),
    **dict.fromkeys(["chdir", "workdir", "export", "uid"], rf"{HOOK}/?|\$USER"),
    **dict.fromkeys(["job-name", "get-user-env", "parsable"], ".*"),
}
USUAL_LINE = re.compile(
    rf"""#.*|(set|trap|echo|which) ([^>|;&'"]|'[^']*'|"[^"]*")*|(exec |srun |{HOOK} ?)*"""
)
FIELD = "GPUDESK_FIELD"


def _script(settings: Mapping[str, object]) -> str:
    return str(settings.get("batch_script") or STOCK_SCRIPT)


def _fill(template: str, settings: Mapping[str, object]) -> str:
    """Raises ValueError."""
    values = dict.fromkeys(["homedir", "keepvars"], HOOK)
    values |= {key[4:]: str(value) for key, value in settings.items() if key.startswith("req_")}
    values |= dict.fromkeys(["cmd", "prologue", "epilogue", "srun"], HOOK) | {"username": "$USER"}
    try:
        if "{{" in template or "{%" in template:
            return str(jinja2.Template(template, undefined=jinja2.ChainableUndefined).render(values))
        return template.format_map(defaultdict(str, values))
    except (jinja2.TemplateError, LookupError, AttributeError, TypeError, ArithmeticError) as error:
        raise ValueError(f"its template cannot be filled in ({error})") from None


def _submit_command(settings: Mapping[str, object]) -> tuple[list[str], list[str]]:
    """The words before sbatch, and those after it."""
    words = shlex.split(_fill(str(settings.get("batch_submit_cmd", "")), settings))
    at = next((at for at, word in enumerate(words) if word.rpartition("/")[2] == "sbatch"), len(words))
    return words[:at], words[at + 1 :]


def _directives(script: str) -> Iterator[str]:
    """sbatch stops at a script's first command."""
    for line in script.splitlines():
        if line.startswith("#SBATCH"):
            yield from shlex.split(line.removeprefix("#SBATCH"), comments=True)
        elif line.strip() and not line.lstrip().startswith("#"):
            break


def options_of(settings: Mapping[str, object], has_form: bool = False) -> dict[str, str]:
    """By long name. sbatch's own command line has the last word. What only a form fills in is left out."""
    script = _script(settings)
    if has_form:
        given = [key[4:] for key in settings if key.startswith("req_")]
        script = _without_fields(script, [*given, "homedir", "keepvars", "username"])
    options = dict(_options([*_directives(_fill(script, settings)), *_submit_command(settings)[1]]))
    return {
        k: v for k, v in options.items() if not (k in USUAL_OPTIONS and re.fullmatch(USUAL_OPTIONS[k], v))
    }


def fixed_options(settings: Mapping[str, object]) -> dict[str, str]:
    """Those that no setting and no form can change."""
    unconditional = re.sub(r"(?s)\{%.*%\}", "", _script(settings))
    return dict(_options(_directives(_without_fields(unconditional, []))))


def _without_fields(script: str, known: list[str]) -> str:
    """Takes out each option with a field that is not `known`, and leaves the others on its line."""

    def marked(field: re.Match[str]) -> str:
        return field[0] if field[1] in known else FIELD

    def shortened(line: re.Match[str]) -> str:
        text = re.sub(r"\{\{?\s*(\w+)[^{}]*\}\}?", marked, line[0])
        return re.sub(rf"\s+(-[\w-]+\s+(?!-))?\S*{FIELD}\S*", "", text)

    return re.sub(r"#SBATCH((?!\{%).)*", shortened, script)


def _options(words: Iterable[str]) -> Iterator[tuple[str, str]]:
    name = ""
    for word in words:
        if word.startswith("--"):
            name, _, value = word[2:].partition("=")
        elif word.startswith("-"):
            name, value = SHORT.get(word[1:2], word[1:2]), word[2:]
        else:
            value = word
        yield name, value


def without_effect(settings: Mapping[str, object]) -> Iterator[Loss]:
    """All that does not end up as an option of sbatch."""
    lines = [line for line in _script(settings).splitlines() if "#SBATCH" in line or "{%" in line]
    templates = " ".join([*lines, str(settings.get("batch_submit_cmd"))])
    for key in (key for key, value in settings.items() if key.startswith("req_") and value):
        if not re.search(rf"\{{[^}}]*\b{re.escape(key[4:])}\b", templates):
            yield Loss(key, "{}, which no #SBATCH line used")
    filled = _fill(_script(settings), settings).splitlines()
    if own := sum(not USUAL_LINE.fullmatch(line.strip()) for line in filled):
        yield Loss(f"the commands in batch_script ({own} of its lines). They can go into req_prologue")
    before, command = _submit_command(settings)[0], str(settings.get("batch_submit_cmd", "sbatch"))
    if before[:1] not in ([], ["sudo"]) or not re.search(r"\bsbatch(\s|$)", command):
        yield Loss("the command of batch_submit_cmd. gpudesk calls sbatch itself")


def read_hours(text: str) -> int:
    """From any of sbatch's six forms, rounded up. 0 is no limit."""
    if text.lower() in ("unlimited", "infinite"):
        return 0
    if not (match := re.fullmatch(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?", text)):
        raise ValueError(f'"{text}" is not a time')
    days, first, second, third = (int(part or 0) for part in match.groups())
    minutes = first * 60 + second + third / 60 if match[1] or match[4] else first + second / 60
    return days * 24 + math.ceil(minutes / 60)


def read_gb(text: str) -> float:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?)([KMGT]?)B?", text.upper())):
        raise ValueError(f'"{text}" is not an amount of memory')
    return float(match[1]) * 1024.0 ** ("KMGT".index(match[2] or "M") - 2)


def read_count(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,5}", text):
        raise ValueError(f'"{text}" is not a count')
    return int(text)
