"""Pretrained backbones, as folders of plain files."""

import re
import shutil
from pathlib import Path

from filelock import FileLock

from hashbench import keys
from hashbench.errors import InputError, summarize_error
from hashbench.files import adopt, is_whole
from hashbench.paths import home

ALIASES = {
    "resnet-18": "microsoft/resnet-18",
    "resnet-34": "microsoft/resnet-34",
    "resnet-50": "microsoft/resnet-50",
    "dinov2-small": "facebook/dinov2-small",
    "dinov2-base": "facebook/dinov2-base",
}
_SETTINGS = ["config.json", "preprocessor_config.json", "processor_config.json"]
_WEIGHTS = [
    ["model.safetensors", "model-*.safetensors", "model.safetensors.index.json"],
    ["pytorch_model.bin", "pytorch_model-*.bin", "pytorch_model.bin.index.json"],  # read by PyTorch's safe loader
]


def model_folder(name: str) -> Path:
    """The folder of a model in Transformers' or timm's format: as given, or downloaded by name from Hugging Face."""
    folder = Path(name).resolve()
    if (revision := folder / "refs" / "main").is_file():  # a model's folder in the hub's cache
        folder = folder / "snapshots" / revision.read_text().strip()
    elif not folder.is_dir():
        folder = _downloaded(name)
    if not (folder / _SETTINGS[0]).exists() or not _weights(folder):
        missing = _WEIGHTS[0][0] if (folder / _SETTINGS[0]).exists() else _SETTINGS[0]
        raise InputError(f"the backbone {name} has no {missing}; it must be in Transformers' or timm's format")
    return folder


def weights_id(name: str) -> str:
    return keys.weights_id(_files(model_folder(name)))


def copy_model(name: str, target: Path) -> None:
    """A copy that any user can read. The original's files may be private, or be links to outside its folder."""
    target.mkdir()
    target.chmod(0o755)
    for path in _files(model_folder(name)):
        shutil.copyfile(path, target / path.name).chmod(0o444)


def _matching(folder: Path, patterns: list[str]) -> list[Path]:
    return [path for pattern in patterns for path in sorted(folder.glob(pattern))]


def _weights(folder: Path) -> list[Path]:
    return _matching(folder, _WEIGHTS[0]) or _matching(folder, _WEIGHTS[1])


def _files(folder: Path) -> list[Path]:
    return _matching(folder, _SETTINGS) + _weights(folder)


def _downloaded(name: str) -> Path:
    repository = ALIASES.get(re.sub(r"^resnet(?=\d)", "resnet-", name.lower()), name)
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", repository):
        raise InputError(
            f"unknown backbone {name!r}: give a folder, OWNER/MODEL on Hugging Face, or {', '.join(ALIASES)}"
        )
    folder = home("models") / repository.replace("/", "--")
    unfinished = folder.with_name(f".{folder.name}.unfinished")
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        for path in _files(folder):
            adopt(path)
        damaged = [path for path in _files(folder) if not is_whole(path)]
        if damaged or unfinished.exists() or not (_weights(folder) and (folder / _SETTINGS[0]).exists()):
            unfinished.touch()
            for path in damaged:
                path.unlink()
            _download(repository, folder)
            unfinished.unlink()
    return folder


def _download(repository: str, folder: Path) -> None:
    from huggingface_hub import snapshot_download

    try:
        snapshot_download(repository, allow_patterns=_SETTINGS + _WEIGHTS[0], local_dir=folder)
        if not _weights(folder):
            snapshot_download(repository, allow_patterns=_WEIGHTS[1], local_dir=folder)
    except Exception as error:  # the hub's client passes on the errors of its transport
        reason = summarize_error(error)
        raise InputError(f"{repository} could not be downloaded ({reason}); give a folder that holds it") from None
    for path in _files(folder):
        adopt(path, replace=True)
