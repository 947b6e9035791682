"""The command that repeats a point, and what it needs."""

import json
import shlex
from typing import TYPE_CHECKING, Any

from hashbench.jobs.sweep import LOCATORS
from hashbench.runners import DEFAULT_RUNNER
from hashbench.sources.public.named import needs_backbone

if TYPE_CHECKING:
    from hashbench.site.views import View


def command(view: View, algorithm: str, parameters: dict[str, Any], k: int, seeds: tuple[int, ...]) -> str:
    job, folder = view.job, algorithm if view.methods[algorithm].bundled else f"./{algorithm}"
    words = ["hashbench", "run", "--algorithm", folder, "--dataset", job.dataset.argument, "-k", str(k)]
    for name, value in parameters.items():
        plain = isinstance(value, str) and value in LOCATORS
        words += ["--set", f"{name}={value if plain else json.dumps(value)}"]
    given_and_default: dict[str, tuple[object, object]] = {
        "--first-seed": (seeds[0], 0),
        "--seeds": (seeds[-1] - seeds[0] + 1, 1),
        "--parallelism": (view.parallelism, 1),
        "--runner": (job.machine.runner, DEFAULT_RUNNER),
        "--gpus": (job.machine.gpus, ""),
        "--threads": (job.threads, 1),
    }
    for option, (value, default) in given_and_default.items():
        if value != default:
            words += [option, str(value)]
    if job.block == 1:
        words.append("--one-by-one")
    return shlex.join(words)


def needs(view: View) -> str:
    runner = view.job.machine.runner
    text = "It needs the method's own libraries." if runner == "local" else f"It needs {runner.capitalize()}."
    if needs_backbone(str(view.job.dataset.protocol.get("collection"))):
        text += " Making this dataset's features needs the deep extra."
    return text
