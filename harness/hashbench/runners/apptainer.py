"""The Apptainer runner, for clusters. It needs no daemon and no root.

An image is a folder in the cache, built from the same Dockerfiles. Images share no files, so a method has none of its
own: its code and the worker are mounted over the image of its libraries.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import psutil

from hashbench.catalogue.methods import Method
from hashbench.errors import InputError
from hashbench.files import cached
from hashbench.keys import digest, file_checksum
from hashbench.paths import home
from hashbench.runners.base import Launch, Process, scratch_folder, write_files
from hashbench.runners.images import BuildFailed, BuiltImage, ContainerRunner, printed_by
from hashbench.runners.machine import separate_cores, this_machine
from hashbench.runners.piped import PipedProcess, mount_option, visible_gpus
from hashbench.runners.recipes import ImageSource, Layer
from hashbench.runners.stages import WORK, read_stages
from hashbench.runtime.hardware import own_cpus

_EXEC = ["apptainer", "--silent", "exec", "--containall", "--no-mount", "hostfs,bind-paths,cwd,home"]
_NO_NETWORK = ["--net", "--network", "none"]
_WORKER_FOLDERS = ("/opt/hashbench/package/hashbench", "/opt/hashbench/kernels")
_WORKER = "exec /opt/venv/bin/python -P -m hashbench.runtime /opt/hashbench/kernels/*"
_SETTINGS = ("CACHEDIR", "TMPDIR", "DOCKER_USERNAME", "DOCKER_PASSWORD")


def _environment() -> dict[str, str]:
    """Ours, without the variables by which a site adds mounts or a user adds variables to every container."""
    own = ("APPTAINER", "SINGULARITY")
    return {name: value for name, value in os.environ.items() if not name.startswith(own) or name.endswith(_SETTINGS)}


def _folder(tag: str) -> Path:
    return home("apptainer") / tag.replace(":", "+")


def _get_base_path(image: str) -> Path:
    """Return the user's own file or directory, or the cached copy of an image from a registry."""
    return Path(image) if Path(image).is_absolute() else home("apptainer") / f"base-{digest(image)}.sif"


def _resolve_parent(image: str, layer: Layer) -> str | Path:
    """Return what Apptainer builds `FROM image` from. Only the user's own base image may be a file or a directory."""
    if re.fullmatch(r"hashbench-\w+:\w+", image) and _folder(image).is_dir():
        return _folder(image) / "root"
    if layer.name == "base":
        path = _get_base_path(image)
        return f"docker-archive://{path}" if path.suffix == ".tar" else path
    return f"docker://{image}"


@cache
def _refusal(root: Path, *options: str) -> str | None:
    command = [*_EXEC, *options, str(root), "true"]
    done = subprocess.run(command, env=_environment(), stdin=subprocess.DEVNULL, capture_output=True, check=False)
    return done.stderr.decode(errors="replace").strip() if done.returncode else None


def _namespace(root: Path) -> list[str]:
    """A user namespace if this system allows one. Otherwise only a setuid installation works."""
    if not _refusal(root, "--userns"):
        return ["--userns"]
    if refusal := _refusal(root):
        raise InputError(f"Apptainer cannot start a container here: {refusal}")
    return []


class ApptainerRunner(ContainerRunner):
    def __init__(self, gpus: str = "", source: ImageSource | None = None) -> None:
        super().__init__(gpus, source)
        if not shutil.which("apptainer"):
            raise InputError("there is no `apptainer` command; load its module, or choose another --runner")
        self.version = subprocess.run(
            ["apptainer", "version"], capture_output=True, text=True, check=False
        ).stdout.strip()
        self.cores, self.memory = separate_cores(own_cpus()), psutil.virtual_memory().total
        self.machine = this_machine("apptainer", gpus, os.cpu_count() or 1, self.memory)

    def layers(self, method: Method) -> list[Layer]:
        (base, *others), runtime = self._get_shared_layers(method)
        return [base, runtime, *others]

    def image_id(self, tag: str) -> str | None:
        return tag.partition(":")[2] if _folder(tag).is_dir() else None

    def find_base_id(self, image: str) -> str | None:
        if (path := _get_base_path(image)).is_dir():
            states = {str(file.relative_to(path)): file.lstat() for file in path.rglob("*")}
            return digest({name: (state.st_size, state.st_mtime_ns) for name, state in states.items()})
        return file_checksum(path) if path.is_file() else None

    def pull_base(self, image: str) -> None:
        """Apptainer has no store of tagged images, so the image is kept as a file."""
        if Path(image).is_absolute():
            raise BuildFailed("there is no such file")

        def pull(path: Path) -> None:
            command = ["apptainer", "--silent", "build", str(path), image if "://" in image else f"docker://{image}"]
            done = subprocess.run(command, env=_environment(), capture_output=True, text=True, check=False)
            if done.returncode:
                raise BuildFailed(done.stderr.strip())

        cached(_get_base_path(image), pull)

    def build(self, layer: Layer, context: Path) -> Iterator[str]:
        stages = read_stages(layer.files["Dockerfile"], self.recipes.get_build_arguments(layer))
        stages[-1].lines.append(f"mkdir -p /plugin /input {' '.join(_WORKER_FOLDERS)}")
        with scratch_folder() as work:
            roots: dict[str, Path] = {}
            context.rename(work / "context")
            for number, stage in enumerate(stages):
                root, parent = work / str(number), roots.get(stage.parent) or _resolve_parent(stage.parent, layer)
                yield f"FROM {stage.parent}"
                yield from printed_by(
                    ["apptainer", "--silent", "build", "--sandbox", "--fix-perms", root, parent], _environment()
                )
                command = [
                    *_EXEC,
                    *_namespace(root),
                    "--writable",
                    "--no-mount",
                    "tmp",
                    *(["--fakeroot"] if os.geteuid() else []),
                ]
                command += ["--mount", mount_option(f"source={work}", f"destination={WORK}", "ro")]
                yield from printed_by([*command, root, "/bin/sh", "-c", "\n".join(stage.lines)], _environment())
                roots[stage.name] = root
            image = work / "image"
            image.mkdir()
            root.rename(image / "root")
            (image / "label").write_text(layer.label or layer.tag)
            image.rename(_folder(layer.tag))

    def images(self) -> list[BuiltImage]:
        folders = sorted(home("apptainer").glob("hashbench-*"), key=lambda folder: -folder.stat().st_mtime)
        return [
            BuiltImage(
                folder.name.replace("+", ":"),
                (folder / "label").read_text(),
                sum(path.lstat().st_size for path in folder.rglob("*")),
            )
            for folder in folders
        ]

    def remove(self, tag: str) -> str | None:
        with scratch_folder() as away:
            _folder(tag).rename(away / "image")  # half an image must not be found
        return None

    def start(self, launch: Launch) -> Process:
        libraries, runtime_layer = self._get_shared_layers(launch.method)
        root, runtime = (_folder(layer.tag) / "root" for layer in (libraries[-1], runtime_layer))
        return _Sandbox(root, runtime, launch, self.machine.gpus)


class _Sandbox(PipedProcess):
    def __init__(self, root: Path, runtime: Path, launch: Launch, gpus: str) -> None:
        self.mounts, own = launch.mounts, launch.private_folder()
        (own / "input").mkdir()
        for path, inside in self.mounts.items():  # a mount needs something of its kind to lie on
            (Path.mkdir if path.is_dir() else Path.touch)(own / inside.lstrip("/"))
        mounts = {runtime / folder.lstrip("/"): folder for folder in _WORKER_FOLDERS}
        mounts |= {
            write_files(own / "plugin", launch.method.code_files): "/plugin",
            own / "input": "/input",
            **self.mounts,
        }
        command, isolated = [*_EXEC, *_namespace(root)], not _refusal(root, *_namespace(root), *_NO_NETWORK)
        command += ["--no-privs", "--workdir", str(own), "--pwd", "/tmp", *(_NO_NETWORK if isolated else [])]
        for path, inside in mounts.items():
            command += ["--mount", mount_option(f"source={path}", f"destination={inside}", "ro")]
        variables = launch.container_environment | visible_gpus(gpus)
        command += [
            *(["--nv"] if gpus else []),
            str(root),
            "env",
            *(f"{name}={value}" for name, value in variables.items()),
        ]
        super().__init__([*command, "/bin/sh", "-c", _WORKER], launch.memory, own, _environment())
        self.limits |= {"no_network": isolated, "no_new_privileges": 1, "own_user": 0}
