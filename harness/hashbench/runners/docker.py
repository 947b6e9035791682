"""The Docker runner: each job in a container with no network, no privileges and nothing to write to but /tmp."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import docker
from docker.auth import AuthConfig
from docker.credentials.errors import StoreError
from docker.errors import APIError, DockerException, NotFound
from docker.types import DeviceRequest, LogConfig, Mount
from docker.utils.socket import SocketError, frames_iter

from hashbench.errors import InputError, JobFailure
from hashbench.runners.base import NOBODY, OWNER_LABEL, STDOUT, Launch, Process, is_abandoned, owner
from hashbench.runners.images import BuildFailed, BuiltImage, ContainerRunner
from hashbench.runners.machine import engine_cores, this_machine
from hashbench.runners.recipes import LABEL, ImageSource, Layer

_ENGINE_ERRORS = (DockerException, SocketError, OSError)  # the errors of `requests` are OSErrors
_MOUNT_ADVICE = "The engine must be able to read HASHBENCH_HOME; set that to a folder on a local disk, not a hidden one"


class DockerRunner(ContainerRunner):
    def __init__(self, gpus: str = "", source: ImageSource | None = None) -> None:
        super().__init__(gpus, source)
        try:
            self.client = docker.from_env(timeout=600)
            self.info = self.client.info()
            for container in self.client.api.containers(all=True, filters={"label": OWNER_LABEL}):
                if is_abandoned(container["Labels"][OWNER_LABEL]):
                    with suppress(DockerException):  # another run may be removing it too
                        self.client.api.remove_container(container["Id"], force=True, v=True)
        except _ENGINE_ERRORS as error:
            raise InputError(
                f"no Docker engine answers ({error}). Start Docker, choose --runner podman or --runner apptainer, or "
                "pass --local to run methods that you trust unconfined on this machine."
            ) from None
        self.version, self.memory = self.info["ServerVersion"], self.info["MemTotal"]
        self.cores = engine_cores(self.info["NCPU"])
        self.machine = this_machine("docker", gpus, self.info["NCPU"], self.memory)

    def image_id(self, tag: str) -> str | None:
        with suppress(*_ENGINE_ERRORS):  # if the engine is away, building will say so
            return self.client.api.inspect_image(tag)["Id"]
        return None

    def find_base_id(self, image: str) -> str | None:
        return self.image_id(image)

    def pull_base(self, image: str) -> None:
        self._drop_broken_credential_helpers()
        try:
            self.client.images.pull(image)
        except _ENGINE_ERRORS as error:
            raise BuildFailed(str(error)) from None

    def build(self, layer: Layer, context: Path) -> Iterator[str]:
        self._drop_broken_credential_helpers()
        stage = f"stage-of-{layer.tag}"
        try:
            for message in self.client.api.build(
                str(context),
                tag=layer.tag,
                buildargs=self.recipes.get_build_arguments(layer) | {"STAGE": stage},
                labels={LABEL: layer.label or layer.tag},
                network_mode="default" if self.recipes.source.wheelhouse is None else "none",
                rm=True,
                forcerm=True,
                decode=True,
            ):
                if "error" in message:
                    raise BuildFailed(message["error"].strip())
                yield message.get("stream") or f"{message.get('status', '')} {message.get('progress', '')}".strip()
        except _ENGINE_ERRORS as error:
            raise BuildFailed(str(error)) from None
        finally:
            if layer.wheels is not None:
                with suppress(*_ENGINE_ERRORS):  # the first stage holds every library a second time
                    self.client.api.prune_images({"dangling": True, "label": f"{LABEL}={stage}"})

    def _drop_broken_credential_helpers(self) -> None:
        """A build asks every helper, even one that went with Docker Desktop. The SDK has no public way to skip it."""
        api: Any = self.client.api
        try:
            with warnings.catch_warnings(action="ignore"):
                api._auth_configs.get_all_credentials()
        except StoreError, DockerException:
            api._auth_configs = AuthConfig({"auths": api._auth_configs.auths or {"localhost": {}}})  # not empty

    def images(self) -> list[BuiltImage]:
        found = []
        for image in sorted(self.client.api.images(filters={"label": LABEL}), key=lambda image: -image["Created"]):
            tags = [tag for tag in image["RepoTags"] or () if tag != "<none>:<none>"]
            names = [tag for tag in tags if tag.startswith("hashbench-")] if tags else [image["Id"]]
            found += [BuiltImage(name, image["Labels"][LABEL], image["Size"]) for name in names]
        return found

    def remove(self, tag: str) -> str | None:
        try:
            with suppress(NotFound):  # it went with its child
                self.client.images.remove(tag)
        except APIError as error:
            return error.explanation
        return None

    def start(self, launch: Launch) -> Process:
        try:
            return _Container(self, launch)
        except _ENGINE_ERRORS as error:
            advice = f". {_MOUNT_ADVICE}" if "mount" in str(error) else ""
            raise JobFailure("error", f"its container could not be started: {error}{advice}") from None


def _gpu_requests(gpus: str) -> list[DeviceRequest]:
    if gpus == "all":
        return [DeviceRequest(count=-1, capabilities=[["gpu"]])]
    return [DeviceRequest(device_ids=gpus.split(","), capabilities=[["gpu"]])] if gpus else []


def _mount_options(mounts: dict[Path, str], selinux: bool) -> dict[str, Any]:
    """SELinux needs a label on what a container reads, and only the older form of a mount can ask for one."""
    if selinux:
        return {"volumes": [f"{path}:{inside}:ro,z" for path, inside in mounts.items()]}
    return {"mounts": [Mount(inside, str(path), type="bind", read_only=True) for path, inside in mounts.items()]}


class _Container(Process):
    def __init__(self, runner: DockerRunner, launch: Launch) -> None:
        super().__init__()
        self.mounts = launch.mounts
        is_snap = runner.info["DockerRootDir"].startswith("/var/snap/")  # its AppArmor profile refuses the option
        self.container = runner.client.containers.create(
            runner.recipes.get_method_layer(launch.method).tag,
            stdin_open=True,
            network_mode="none",
            read_only=True,
            user=f"{NOBODY}:{NOBODY}",
            cap_drop=["ALL"],
            security_opt=[] if is_snap else ["no-new-privileges"],
            cpuset_cpus=launch.cpuset,
            mem_limit=launch.memory,
            memswap_limit=launch.memory,
            pids_limit=launch.max_processes,
            tmpfs={"/tmp": "exec,mode=1777"},  # it counts towards the memory limit
            working_dir="/tmp",
            environment=launch.container_environment,
            device_requests=_gpu_requests(runner.machine.gpus),
            log_config=LogConfig(type="none"),
            labels={OWNER_LABEL: owner()},
            **_mount_options(self.mounts, selinux="name=selinux" in (runner.info["SecurityOptions"] or ())),
        )
        granted = self.container.attrs["HostConfig"]  # an engine drops, with a warning, a limit that it cannot apply
        asked = {"memory_bytes": granted["Memory"], "processes": granted["PidsLimit"]}
        self.limits = {name: limit for name, limit in asked.items() if limit}
        self.limits |= {"no_network": 1, "no_new_privileges": not is_snap, "own_user": 1}
        try:
            self.channel: Any = self.container.attach_socket(params={"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
            self.container.start()
        except BaseException:
            self.container.remove(force=True, v=True)
            raise
        self.listen(self._frames())

    def _frames(self) -> Iterator[tuple[int, bytes]]:
        with suppress(*_ENGINE_ERRORS, ValueError):
            yield from frames_iter(self.channel, tty=False)
        yield STDOUT, b""

    def send(self, data: bytes) -> None:
        getattr(self.channel, "_sock", self.channel).sendall(data)  # on Unix the SDK wraps the socket for reading

    def exit_code(self) -> int | None:
        with suppress(*_ENGINE_ERRORS):
            return self.container.wait(timeout=5)["StatusCode"]
        return None

    def out_of_memory(self, ended: bool) -> bool:
        with suppress(*_ENGINE_ERRORS):
            if ended:
                self.container.reload()
                return self.container.attrs["State"]["OOMKilled"]
        return False

    def kill(self) -> None:
        with suppress(*_ENGINE_ERRORS):  # if the engine is away, the next run removes the container
            self.container.remove(force=True, v=True)

    def close(self) -> str:
        log = super().close()
        with suppress(*_ENGINE_ERRORS, AttributeError):
            self.channel._response.close()
        self.channel.close()
        return log
