"""Reading the YAML files that declare methods, datasets and studies."""

import re
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from hashbench.errors import InputError, unknown

MAX_BYTES = 1 << 20
MAX_DEPTH = 20


class Declaration(BaseModel):
    """A part of a declaration. An unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class _Loader(yaml.SafeLoader):
    """Reads 1e-3 as a number, as YAML 1.2 does, and refuses what would be lost or would not end."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f"the key {key.value!r} is given twice", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)

    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise yaml.YAMLError(f"it is nested more than {MAX_DEPTH} deep")
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"^[-+]?[\d.]+[eE][-+]?\d+$"), "-+.0123456789")


def parse_yaml(text: str | bytes, origin: object) -> Any:
    """The value of YAML text. `origin` names it in errors."""
    if len(text) > MAX_BYTES:
        raise InputError(f"{origin} is larger than the limit of {MAX_BYTES:,} bytes")
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{origin} is not valid YAML: {' '.join(str(error).split())}") from None


def read_mapping(path: Path) -> dict[str, Any]:
    """The keys of a YAML file, without those left empty."""
    with path.open("rb") as file:
        content = parse_yaml(file.read(MAX_BYTES + 1), path)
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold lines of the form `key: value`")
    return {key: value for key, value in content.items() if value is not None}


def validated[Model: Declaration](model: type[Model], content: dict[str, Any], origin: object) -> Model:
    """The content as a model, or an error that names the first wrong key."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    where, message = ".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")
    if problem["type"] != "extra_forbidden":
        raise InputError(f"{origin}: {where}: {message}" if where else f"{origin}: {message}")
    schema = model.model_json_schema()
    parts = schema.get("$defs", {}).values() if len(problem["loc"]) > 1 else [schema]
    keys = {key for part in parts for key in part.get("properties", ())}
    raise InputError(f"{origin}: {unknown('key', str(problem['loc'][-1]), keys)}")
