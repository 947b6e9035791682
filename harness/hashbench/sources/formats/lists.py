"""Image lists: a path and its labels on each line, with spaces between them and perhaps in them."""

import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path, PurePosixPath, PureWindowsPath

from hashbench.sources.formats.titles import IMAGE_SUFFIX, PART_NAMES, PATH_TITLE, is_known_title, title_key

_PLAIN_LINE = re.compile(rf"[^,;|\t]+?{IMAGE_SUFFIX}['\"]?( +[^,;|\t].*)?")
_LINE = re.compile(rf"(?P<head>.+?{IMAGE_SUFFIX})['\"]?(?:\s+(?P<tail>.*))?")
_NUMBERS = re.compile(r"[-+\d.e ]*\d")
_PATHS_TRIED, _MAX_LEADING_FIELDS = 50, 16


def is_spaced_list(lines: list[str]) -> bool:
    filled = [line.strip() for line in lines if line.strip()]
    return sum(bool(_PLAIN_LINE.fullmatch(line)) for line in filled) > len(filled) / 2


def quote_list_fields(lines: list[str], root: Path) -> list[str]:
    """Return a spaced list's lines with each path and each class name quoted. Titles and comments become empty."""
    matches = [None if line.startswith("#") else _LINE.fullmatch(line.strip()) for line in lines]
    first, first_match = next((index, match) for index, match in enumerate(matches) if match)
    header_index = next((index for index in reversed(range(first)) if lines[index].strip()), None)
    titles = [] if header_index is None else lines[header_index].lstrip("# ").split()
    heads, path_columns = [match["head"] for match in matches if match], _find_path_titles(titles)
    leading_count = _count_leading_fields(heads, root)
    if len(path_columns) == 1 and path_columns[0] < len(heads[0].split()) and all(map(is_known_title, titles)):
        leading_count = max(leading_count, path_columns[0])
    trailing_count, words = len(titles) - leading_count - 1, (first_match["tail"] or "").split()
    is_header = any(map(is_known_title, titles)) and trailing_count in (len(words), min(len(words), 1))
    quoted = [f"{' '.join(titles)}\n" if is_header and index == header_index else "\n" for index in range(first)]
    for line, match in zip(lines[first:], matches[first:], strict=True):
        if match is None:
            quoted.append("\n" if line.startswith("#") else line)
            continue
        *leading, path = match["head"].split(None, leading_count)
        tail = match["tail"] or ""
        if not (is_header and trailing_count > 1 and len(tail.split()) == trailing_count):
            tail = _quote_class_name(tail)
        quoted.append(" ".join([*leading, f'"{path.lstrip("\"'")}"', tail]) + "\n")
    return quoted


def _find_path_titles(titles: list[str]) -> list[int]:
    return [index for index, title in enumerate(titles) if PATH_TITLE.fullmatch(title_key(title))]


def _count_leading_fields(heads: list[str], root: Path) -> int:
    """Return how many words precede each path: as many as find the images, or else the numbers that all lines have."""
    limit = min(len(head.split()) for head in heads) - 1
    sample = heads[:: max(1, len(heads) // _PATHS_TRIED)]
    for count in range(min(limit, _MAX_LEADING_FIELDS) + 1 if limit else 0):
        names = [head.split(None, count)[-1].lstrip("\"'") for head in sample]
        if any(path.is_file() for path in find_images(names, root, is_root=False)):
            return count
    return min(len(list(takewhile(_NUMBERS.fullmatch, head.split()[:limit]))) for head in heads)


def _quote_class_name(text: str) -> str:
    if text.startswith(("[", "{")) and '"' not in text:
        return f'"{text}"'
    words = text.split()
    if '"' in text or _NUMBERS.fullmatch(text) or sum(bool(_NUMBERS.fullmatch(w)) for w in words) > len(words) / 2:
        return text
    split = words.pop() if len(words) > 1 and words[-1] in PART_NAMES else ""
    return f'"{" ".join(words)}" {split}' if words else ""


def shared_depth(paths: Sequence[Sequence[str]]) -> int:
    """How many leading folders all the paths have in common."""
    levels = [*zip(*(path[:-1] for path in paths), strict=False)]
    return next((depth for depth, names in enumerate(levels) if len(set(names)) > 1), len(levels))


def find_images(names: list[str], folder: Path, is_root: bool) -> list[Path]:
    """A list's images under a folder. Leading folders that all the paths share may be of another machine, and go."""
    parts = [PureWindowsPath(name).parts if "\\" in name else PurePosixPath(name).parts for name in names]
    sample = parts[:: max(1, len(parts) // _PATHS_TRIED)]
    choices = list(range(shared_depth(parts) + 1))
    if is_root and Path(names[0]).is_absolute():  # as they stand, they would not start at the root
        choices.append(choices.pop(0))
    found = {dropped: sum(folder.joinpath(*own[dropped:]).is_file() for own in sample) for dropped in choices}
    dropped = max(found, key=found.__getitem__) if any(found.values()) else 0
    return [folder.joinpath(*own[dropped:]) for own in parts]
