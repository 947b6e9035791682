"""A Dockerfile as a shell script for each of its stages, for an engine that cannot build one."""

import io
import json
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from string import Template

from dockerfile_parse import DockerfileParser

from hashbench.runners.images import BuildFailed

WORK = "/mnt"
"""Where a script finds `context`, and each earlier stage's root under its number."""
_ENVIRONMENT = "/.singularity.d/env/91-dockerfile.sh"
_WITHOUT_EFFECT = ("COMMENT", "LABEL", "MAINTAINER", "USER", "ENTRYPOINT", "CMD", "EXPOSE", "VOLUME", "HEALTHCHECK")
_START = """set -e
umask 022
cd /
copy() {
  to=$1; shift
  for from; do
    if [ -d "$from" ]; then mkdir -p "$to"; from=$from/.; else mkdir -p "$(dirname "${to}x")"; fi
    cp -RPp "$from" "$to"
  done
}"""


@dataclass
class Stage:
    parent: str
    name: str
    lines: list[str] = field(default_factory=lambda: [_START])

    def keep(self, line: str) -> None:
        """Run a line now, and whenever the image starts."""
        self.lines += [line, f"printf '%s\\n' {shlex.quote(line)} >> {_ENVIRONMENT}"]


def read_stages(dockerfile: bytes, arguments: Mapping[str, str]) -> list[Stage]:
    stages, shared = list[Stage](), dict[str, str]()
    for entry in DockerfileParser(fileobj=io.BytesIO(dockerfile), env_replace=False).structure:
        instruction, value = entry["instruction"], entry["value"]
        if instruction == "FROM":
            parent, *rest = [word for word in value.split() if not word.startswith("--")]
            stages.append(Stage(Template(parent).safe_substitute(shared), rest[-1] if rest else str(len(stages))))
        elif instruction == "ARG" and not stages:
            name, _, default = value.partition("=")
            shared[name] = arguments.get(name, default.strip("\"'"))
        elif instruction not in _WITHOUT_EFFECT:
            if not stages:
                raise BuildFailed("its Dockerfile does not start with FROM")
            stages[-1].lines.append(f"printf '%s\\n' {shlex.quote(f'{instruction} {value}')}")
            _translate(instruction, value, stages, {**shared, **arguments})
    if not stages:
        raise BuildFailed("its Dockerfile has no FROM")
    return stages


def _translate(instruction: str, value: str, stages: list[Stage], arguments: Mapping[str, str]) -> None:
    stage, words = stages[-1], re.findall(r"""(?:"[^"]*"|'[^']*'|\S)+""", value)
    if instruction == "ARG":
        name, _, default = value.partition("=")
        stage.keep(f"{name}={shlex.quote(arguments[name]) if name in arguments else default}")
        stage.lines.append(f"export {name}")
    elif instruction == "ENV":
        stage.keep(f"export {value}" if "=" in words[0] else f'export {words[0]}="{value.split(maxsplit=1)[1]}"')
    elif instruction == "WORKDIR":
        stage.lines += [f"mkdir -p {value}", f"cd {value}"]
    elif instruction == "RUN" and not value.startswith(("--", "<<")):
        stage.lines.append(shlex.join(json.loads(value) if value.startswith('["') else ["/bin/sh", "-c", value]))
    elif instruction == "COPY" and not value.startswith("["):
        flags = dict(word[2:].partition("=")[::2] for word in words if word.startswith("--"))
        roots = {own.name: str(number) for number, own in enumerate(stages[:-1])} | {None: "context"}
        if flags.get("from") not in roots:
            raise BuildFailed(f"under Apptainer, COPY can take from an earlier stage but not from {flags['from']}")
        *sources, target = [word for word in words if not word.startswith("--")]
        stage.lines.append(" ".join(["copy", target, *(f"{WORK}/{roots[flags.get('from')]}/{own}" for own in sources)]))
    else:
        raise BuildFailed(f"under Apptainer a Dockerfile cannot have `{instruction} {value[:40]}`")
