"""The Podman runner. It asks for all that the Docker runner does, of what this user's Podman can give."""

import json
import secrets
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hashbench.errors import InputError
from hashbench.keys import file_checksum
from hashbench.runners.base import NOBODY, OWNER_LABEL, Launch, Process, is_abandoned, owner
from hashbench.runners.images import BuildFailed, BuiltImage, ContainerRunner, printed_by
from hashbench.runners.machine import engine_cores, this_machine
from hashbench.runners.piped import PipedProcess, mount_option
from hashbench.runners.recipes import LABEL, ImageSource, Layer


def _podman(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["podman", *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)


def _listed(*arguments: str) -> Any:
    done = _podman(*arguments, "--format", "json")
    if done.returncode:
        raise InputError(f"Podman does not work here: {done.stderr.strip()}")
    return json.loads(done.stdout)


class PodmanRunner(ContainerRunner):
    def __init__(self, gpus: str = "", source: ImageSource | None = None) -> None:
        super().__init__(gpus, source)
        try:
            info = _listed("info")
        except FileNotFoundError:
            raise InputError("there is no `podman` command; install Podman, or choose another --runner") from None
        for container in _listed("ps", "--all", "--filter", f"label={OWNER_LABEL}"):
            if is_abandoned(container["Labels"][OWNER_LABEL]):
                _podman("rm", "--force", "--time", "0", container["Id"])
        self.host, self.version = info["host"], info["version"]["Version"]
        self.cores, self.memory = engine_cores(self.host["cpus"]), self.host["memTotal"]
        self.machine = this_machine("podman", gpus, self.host["cpus"], self.memory)

    def image_id(self, tag: str) -> str | None:
        return _podman("image", "inspect", "--format", "{{.Id}}", tag).stdout.strip() or None

    def find_base_id(self, image: str) -> str | None:
        return (
            file_checksum(Path(image)) if Path(image).is_absolute() and Path(image).is_file() else self.image_id(image)
        )

    def pull_base(self, image: str) -> None:
        if (done := _podman("pull", "--quiet", image)).returncode:
            raise BuildFailed(done.stderr.strip())

    def build(self, layer: Layer, context: Path) -> Iterator[str]:
        command = ["podman", "build", "--layers=false", "--format=docker", "--tag", layer.tag]
        command += ["--label", f"{LABEL}={layer.label or layer.tag}"]
        arguments = self.recipes.get_build_arguments(layer)
        if Path(layer.parent).is_absolute():
            arguments["BASE_IMAGE"] = f"docker-archive:{layer.parent}"
        command += [f"--build-arg={name}={value}" for name, value in arguments.items()]
        if self.recipes.source.wheelhouse is not None:
            command.append("--network=none")
        return printed_by([*command, context])

    def images(self) -> list[BuiltImage]:
        listed = sorted(_listed("images", "--filter", f"label={LABEL}"), key=lambda image: -image["Created"])
        return [
            BuiltImage(name.removeprefix("localhost/"), image["Labels"][LABEL], image["Size"])
            for image in listed
            for name in image.get("Names") or [image["Id"]]
            if name == image["Id"] or name.startswith("localhost/hashbench-")
        ]

    def remove(self, tag: str) -> str | None:
        return _podman("rmi", "--ignore", tag).stderr.strip() or None

    def start(self, launch: Launch) -> Process:
        return _PodmanContainer(self.recipes.get_method_layer(launch.method).tag, launch, self.host, self.machine.gpus)


def _granted(host: dict[str, Any], launch: Launch) -> tuple[list[str], dict[str, float]]:
    """The options that depend on the user's rights, and the limits that they give. Podman refuses the others."""
    has_cgroups = host["cgroupVersion"] != "v1" or not host["security"]["rootless"]
    controllers, options, limits = host["cgroupControllers"] if has_cgroups else [], [], dict[str, float]()
    if "cpuset" in controllers:
        options.append(f"--cpuset-cpus={launch.cpuset}")
    if "memory" in controllers:
        options += [f"--memory={launch.memory}", f"--memory-swap={launch.memory}"]
        limits["memory_bytes"] = launch.memory
    if "pids" in controllers:
        options.append(f"--pids-limit={launch.max_processes}")
        limits["processes"] = launch.max_processes
    ids = host["idMappings"]["uidmap"]  # a user without subordinate ids has only their own
    limits["own_user"] = not ids or sum(mapping["size"] for mapping in ids) > NOBODY
    if limits["own_user"]:
        options.append(f"--user={NOBODY}:{NOBODY}")
    return options, limits | {"no_network": 1, "no_new_privileges": 1}


class _PodmanContainer(PipedProcess):
    def __init__(self, image: str, launch: Launch, host: dict[str, Any], gpus: str) -> None:
        self.name, self.mounts = f"hashbench-{secrets.token_hex(8)}", launch.mounts
        options, limits = _granted(host, launch)
        options += ["--interactive", "--pull=never", f"--name={self.name}", f"--label={OWNER_LABEL}={owner()}"]
        options += ["--network=none", "--read-only", "--read-only-tmpfs=false", "--cap-drop=ALL", "--log-driver=none"]
        options += ["--security-opt=no-new-privileges", "--tmpfs=/tmp:exec,mode=1777", "--workdir=/tmp"]
        options += [
            "--http-proxy=false",
            *(f"--env={name}={value}" for name, value in launch.container_environment.items()),
        ]
        relabel = ["relabel=shared"] if host["security"]["selinuxEnabled"] else []
        for path, inside in self.mounts.items():
            options += ["--mount", mount_option(f"source={path}", f"destination={inside}", "ro=true", *relabel)]
        options += [f"--device=nvidia.com/gpu={gpu}" for gpu in gpus.split(",") if gpu]
        self.folder = launch.private_folder()
        super().__init__(["podman", "run", *options, image], launch.memory, self.folder)
        self.limits = limits

    def out_of_memory(self, ended: bool) -> bool:
        """Podman 4.3 does not report it, but its monitor leaves a file where it was started."""
        if not ended:
            return False
        reported = _podman("inspect", "--format", "{{.State.OOMKilled}}", self.name).stdout.strip() == "true"
        return reported or (self.folder / "oom").exists()

    def kill(self) -> None:
        _podman("rm", "--force", "--time", "0", self.name)
        super().kill()
        if not self.has_answered:  # it may not have been made yet
            _podman("rm", "--force", "--time", "0", self.name)
