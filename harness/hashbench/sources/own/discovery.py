"""Which files a source consists of, and which format each is read in."""

from dataclasses import dataclass, replace
from pathlib import Path

from hashbench.errors import InputError
from hashbench.sources.formats import shards
from hashbench.sources.formats.arrays import PICKLES
from hashbench.sources.own.folders import image_names
from hashbench.sources.own.loading import SIDECAR_FORMATS, detect_format, resolve_format
from hashbench.sources.own.request import Location


@dataclass(frozen=True)
class FileResolver:
    stated_format: str | None
    """`--format`. It applies to the base, to files with the base's suffix, and to sources without a known suffix."""
    base_path: Path
    named_paths: list[Path]
    """All that the user named. None of them is a shard of a directory."""
    prefers_images: bool

    def find_image_files(self, source: Location) -> list[str]:
        """Return the images of a directory, unless they are a few strays among shards."""
        if len(source.paths) > 1 or not source.path.is_dir() or self._get_format(source, None):
            return []
        if not (names := image_names(source.path)):
            return []
        stems, found = {Path(name).stem for name in names}, self._find_shards(source.path, None)
        binary = [path for path in found if path.stem not in stems and detect_format(path) not in SIDECAR_FORMATS]
        return names if len(names) >= 2 * len(binary) else []

    def resolve(self, source: Location, default_format: str | None = None) -> Location:
        """Return the source with its format, and with its directories replaced by their shards."""
        format_name, paths = self._get_format(source, default_format), []
        for path in source.paths:
            if not (found := self._find_shards(path, format_name) if path.is_dir() else [path]):
                raise InputError(f"{path} holds no image files, and no shards of a known format")
            if path.is_dir():
                shards.require_all_shards(found)
                if detect_format(found[0]) != "parquet":  # whose shards often have random names
                    shards.require_one_series(found)
            paths += found
        return replace(source, paths=tuple(paths), format=format_name, name=str(source))

    def _get_format(self, source: Location, default: str | None) -> str | None:
        is_unknown = not (source.path.is_dir() or detect_format(source.path))
        is_like_base = source.path.suffix == self.base_path.suffix and (source.path.suffix or not default)
        if self.stated_format and (is_like_base or (is_unknown and not default)):
            return resolve_format(self.stated_format)
        return default if is_unknown else None

    def _find_shards(self, directory: Path, format_name: str | None) -> list[Path]:
        """Return a directory's files of the stated format, or else of the one most likely to hold its rows."""
        by_format: dict[str | None, list[Path]] = {}
        names = {path.name for path in self.named_paths}
        for path in shards.list_files(directory):
            if not (path.name in names and any(map(path.samefile, self.named_paths))):
                by_format.setdefault(detect_format(path), []).append(path)
        if format_name:
            return by_format.get(format_name) or by_format.get(None, [])
        known = [name for name in by_format if name and name not in PICKLES]
        priorities = ("tar", "parquet") if self.prefers_images else ("parquet", "tar")
        preferred = [name for name in priorities if name in known][:1]
        binary = [name for name in known if name not in SIDECAR_FORMATS]
        commonest = sorted(known, key=lambda name: len(by_format[name]))[-1:]
        return shards.sort_numerically(path for name in preferred or binary or commonest for path in by_format[name])
