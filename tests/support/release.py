"""The release that sites upgrade from, and how its public interface is listed."""

import importlib.metadata
import os
import subprocess
import sys
import tomllib
from enum import EnumType

import typer

from support.paths import CHECKOUT

COMMIT = "8ae2221"
RECORDED = CHECKOUT / "tests/fixtures/release/interface.json"


class Release:
    """That commit's files, in a folder."""

    def __init__(self, folder):
        archive = subprocess.run(["git", "archive", COMMIT], cwd=CHECKOUT, capture_output=True)
        assert not archive.returncode, (
            f"This needs the commit {COMMIT}, which git does not find ({archive.stderr.decode().strip()}). "
            "Use a clone with the whole history, or run `git fetch --unshallow`."
        )
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        settings = tomllib.loads((folder / "pyproject.toml").read_text())
        packages = [
            folder / path for path in settings["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
        ]
        self.packages = {package.name: package for package in packages}
        self.distribution = _distribution(settings["project"], folder / "gpudesk.dist-info")

    def python(self, *arguments):
        """Runs this machine's Python on the release's packages."""
        path = [*{str(package.parent) for package in self.packages.values()}, str(CHECKOUT / "tests")]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(path)}
        return subprocess.check_output([sys.executable, "-P", *arguments], env=environment, text=True)


def _distribution(project, folder):
    groups = {"console_scripts": project["scripts"], **project["entry-points"]}
    lines = []
    for group, entries in groups.items():
        lines += [f"[{group}]", *(f"{name} = {target}" for name, target in entries.items())]
    folder.mkdir()
    (folder / "entry_points.txt").write_text("\n".join(lines))
    (folder / "METADATA").write_text(f"Name: gpudesk\nVersion: {project['version']}\n")
    return importlib.metadata.PathDistribution(folder)


def commands_of(app):
    """Each command, and each of its options and arguments with what a script counts on."""

    def walk(path, command):
        parameters, position = {}, 0
        for one in command.params:
            facts = [one.required, one.nargs, one.multiple, getattr(one, "is_flag", False), one.envvar]
            kind = one.type_descriptor.annotation
            facts += [
                str(one.default),
                [choice.value for choice in kind] if isinstance(kind, EnumType) else [],
            ]
            if one.param_type_name == "argument":
                position += 1
                parameters[f"argument {position}"] = facts
            else:
                parameters |= dict.fromkeys([*one.opts, *one.secondary_opts], facts)
        yield path, parameters
        for name, below in getattr(command, "commands", {}).items():
            yield from walk(f"{path} {name}", below)

    return dict(walk("gpudesk", typer.main.get_command(app)))


def keys_of(model):
    """Every key that a pydantic model takes, as a dotted path. `*` stands for a name of the site's choice."""
    whole = model.model_json_schema()

    def walk(path, schema):
        if "$ref" in schema:
            schema = whole["$defs"][schema["$ref"].rpartition("/")[2]]
        for name, below in schema.get("properties", {}).items():
            yield f"{path}{name}"
            yield from walk(f"{path}{name}.", below)
        for below in schema.get("anyOf", []):
            yield from walk(path, below)
        tables = schema.get("patternProperties", {}).values()
        for below in (*tables, schema.get("additionalProperties"), schema.get("items")):
            if isinstance(below, dict):
                yield from walk(f"{path}*.", below)

    return sorted(set(walk("", whole)))
