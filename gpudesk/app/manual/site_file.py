"""Prints the site file's reference. A key's meaning is the docstring below it in its model."""

import ast
import inspect
import itertools
import json
import typing
from collections.abc import Iterator
from typing import Any

from pydantic import TypeAdapter
from pydantic.fields import FieldInfo

from gpudesk.app.site import Site
from gpudesk.core.settings.values import AbsolutePath, HostName, Name, Section, SlurmName

COMMAND = "python -m gpudesk.app.manual.site_file > docs/reference/site-file.md"
INTRODUCTION = f"""\
# The site file

<!-- Generated from the settings' models: {COMMAND} -->

One TOML file says which machines there are and who may have what. `GPUDESK_SITE` or `--site` names it, by its
path or as a bundled site from `profiles/`, and the default is `/etc/gpudesk/site.toml`. It holds no secrets, and
may have 1 MB at most. [Change the rules](../administer/change-the-rules.md) has the steps for checking a change
and putting it in force.

A limit whose default is "none" does not apply until you set it. Capitals in the name of a partition or a GPU model need
`slurm.accounts = "existing"`. These types come up throughout:
"""
COMMON_TYPES = {
    TypeAdapter(kind).json_schema()["description"]: word
    for word, kind in [("name", Name), ("Slurm name", SlurmName), ("host", HostName), ("path", AbsolutePath)]
}
PLAIN_TYPES = {"string": "text", "integer": "whole number", "number": "number", "boolean": "true or false"}


def reference(site: type[Section] = Site) -> str:
    legend = [f"| {word} | {form} |" for form, word in COMMON_TYPES.items()]
    return (
        "\n".join([INTRODUCTION, "| Type | Is |", "|---|---|", *legend, "", "## At the top", *_table(site)])
        + "\n"
    )


def _table(model: type[Section], path: str = "") -> Iterator[str]:
    """Its own keys, and then each table inside it."""
    meanings, schemas = _meanings(model), model.model_json_schema()["properties"]
    if unexplained := model.model_fields.keys() - meanings.keys():
        raise ValueError(f"{model.__name__} needs a docstring below: {', '.join(sorted(unexplained))}")
    inner = {
        key: section
        for key, field in model.model_fields.items()
        if (section := _section_in(field.annotation))
    }
    yield from ("", "| Key | Type and limits | Default | Meaning |", "|---|---|---|---|")
    for key, field in model.model_fields.items():
        if key not in inner:
            yield f"| `{key}` | {_type(schemas[key])} | {_default(field)} | {meanings[key]} |"
    for key, section in inner.items():
        schema = schemas[key]
        name = f"{path}{key}.NAME" if schema.get("type") == "object" else path + key
        need = "The file must have it." if model.model_fields[key].is_required() else ""
        most = f"There may be up to {schema['maxProperties']}." if "maxProperties" in schema else ""
        yield from (
            "",
            f"{'###' if path else '##'} `[{name}]`",
            "",
            " ".join(filter(None, [meanings[key], need, most])),
        )
        yield from _table(section, f"{name}.")


def _meanings(model: type[Section]) -> dict[str, str]:
    """From the source, as Python keeps no attribute's docstring."""
    found = {}
    # The class that joins the features has no keys, and need not begin at its line's start.
    for base in (
        base for base in model.__mro__ if issubclass(base, Section) and inspect.get_annotations(base)
    ):
        (definition,) = ast.parse(inspect.getsource(base)).body
        for pair in itertools.pairwise(ast.iter_child_nodes(definition)):
            match pair:
                case ast.AnnAssign(target=ast.Name(key)), ast.Expr(ast.Constant(str(text))):
                    found[key] = " ".join(text.split())
    return found


def _section_in(annotation: Any) -> type[Section] | None:
    if inspect.isclass(annotation) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(_section_in, typing.get_args(annotation))), None)


def _type(schema: dict[str, Any]) -> str:
    schema = schema.get("anyOf", [schema])[0]  # The other one is null.
    if choices := schema.get("enum") or ("const" in schema and [schema["const"]]):
        return " or ".join(f"`{json.dumps(choice)}`" for choice in choices)
    if form := schema.get("description"):
        return COMMON_TYPES.get(form, str(form))
    if schema["type"] == "array":
        count = _range(schema.get("minItems"), schema.get("maxItems"))
        return f"list{count and ' of '}{count}: {_type(schema['items'])}"
    if schema["type"] == "object":
        (values,) = schema.get("patternProperties", {}).values() or [schema["additionalProperties"]]
        count = _range(schema.get("minProperties"), schema.get("maxProperties"))
        return f"table{count and ' of '}{count}: {_type(values)}"
    if "maxLength" in schema:
        return f"text, up to {schema['maxLength']:,} characters"
    if "exclusiveMinimum" in schema:
        limits = f"above {schema['exclusiveMinimum']}, {_range(None, schema.get('maximum'))}".rstrip(", ")
    else:
        limits = _range(schema.get("minimum"), schema.get("maximum"))
    return ", ".join(filter(None, [PLAIN_TYPES[schema["type"]], limits]))


def _range(least: float | None, most: float | None) -> str:
    if most is None:
        return "" if least is None else f"{least:,.15g} or more"
    return f"up to {most:,.15g}" if least is None else f"{least:,.15g} to {most:,.15g}"


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    default = field.get_default(call_default_factory=True)
    return "none" if default in (None, "", [], {}) else f"`{json.dumps(default)}`"


if __name__ == "__main__":
    print(reference(), end="")
