"""Words what pydantic finds wrong with a site file, with the key and a suggestion."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import ValidationError

from gpudesk.core.settings.site import BaseSite
from gpudesk.core.settings.values import Mistake, suggest

EXPECTED = {
    "int_type": "a whole number, without quotes",
    "float_type": "a number, without quotes",
    "bool_type": "true or false, without quotes",
    "string_type": "text in quotes",
    "list_type": 'a list, like ["a", "b"]',
    "dict_type": "a table",
    "model_type": "a table",
}


def shape_mistakes(model: type[BaseSite], error: ValidationError) -> Iterator[Mistake]:
    for detail in error.errors():
        path, kind, value = detail["loc"], detail["type"], detail["input"]
        key = ".".join(str(part) for part in path if part != "[key]")
        if kind == "extra_forbidden":
            yield Mistake(
                key, "There is no such key.", suggest(str(path[-1]), _schema(model, path[:-1])["properties"])
            )
        elif kind == "missing":
            yield Mistake(key, "This key is missing.", "Add it.")
        elif kind == "string_too_short":
            yield Mistake(key, "This is empty.", "Write something between the quotes.")
        elif key == "format" and value == "1":
            yield Mistake(key, "This is a number.", "Write 1 without quotes.")
        elif key == "format":
            yield Mistake(key, f"This gpudesk reads format 1, not {value!r}.", "Write 1, or upgrade gpudesk.")
        elif kind == "string_pattern_mismatch":
            as_slurm_has_it = path[0] in ("gpus", "nodes", "partitions") or path[:2] == ("pool", "nodes")
            like_a_key = ["profiles", "", "partition"] if as_slurm_has_it else ["id"]
            wanted = _schema(model, like_a_key if path[-1] == "[key]" else path)["description"]
            yield Mistake(key, f"{value!r} will not do.", f"Write {wanted}.")
        elif kind in EXPECTED:
            yield Mistake(key, f"{value!r} will not do.", f"Write {EXPECTED[kind]}.")
        else:
            yield Mistake(key, f"{value!r} will not do.", f"{detail['msg']}.")


def _schema(model: type[BaseSite], path: Sequence[str | int]) -> dict[str, Any]:
    """The JSON schema of the value at `path`."""
    whole = model.model_json_schema()
    schema = whole
    for part in path:
        if "properties" in schema:
            schema = schema["properties"][part]
        else:
            schema = schema.get("items") or next(iter(schema["patternProperties"].values()))
        schema = schema.get("anyOf", [schema])[0]
        if "$ref" in schema:
            schema = whole["$defs"][schema["$ref"].rpartition("/")[2]]
    return schema
