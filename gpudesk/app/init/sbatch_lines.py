"""Works out which sbatch options a set of batchspawner's settings comes to."""

import math
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import jinja2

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


def script_template(settings: Mapping[str, object]) -> str:
    return str(settings.get("batch_script") or STOCK_SCRIPT)


def _fill(template: str, settings: Mapping[str, object]) -> str:
    """Raises ValueError."""
    values = {key[4:]: str(value) for key, value in settings.items() if key.startswith("req_")}
    values |= dict.fromkeys(["cmd", "prologue", "epilogue"], HOOK) | {"username": "$USER"}
    try:
        if "{{" in template or "{%" in template:
            return str(jinja2.Template(template).render(values))
        return template.format_map(defaultdict(str, values))
    except (jinja2.TemplateError, LookupError, AttributeError, TypeError) as error:
        raise ValueError(f"its template cannot be filled in ({error})") from None


def options_of(settings: Mapping[str, object]) -> dict[str, str]:
    """By long name. sbatch stops at a script's first command, and its own command line has the last word."""
    words = []
    for line in _fill(script_template(settings), settings).splitlines():
        if line.startswith("#SBATCH"):
            words += shlex.split(line.removeprefix("#SBATCH"), comments=True)
        elif line.strip() and not line.lstrip().startswith("#"):
            break
    submit = _fill(str(settings.get("batch_submit_cmd", "")), settings).partition("sbatch")[2]
    return dict(_options([*words, *shlex.split(submit)]))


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


def own_commands(settings: Mapping[str, object]) -> int:
    """How many lines of the script do more than start the server."""
    lines = (line.strip() for line in _fill(script_template(settings), settings).splitlines())
    return sum(
        1 for line in lines if line and HOOK not in line and not re.match(r"#|(set|trap|echo|which) ", line)
    )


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
