"""What the names of columns, arrays, folders and files say about their content."""

import re
from collections.abc import Iterable

LABEL_TITLE = re.compile(
    r"\w*labels?|class(es)?|(label|class|category)_?(id|idx|index|name)s?|targets?|categor(y|ies)|tags|y|gnd|cls"
)
CLASS_FLAG_TITLE = re.compile(r"(label|class|tag|concept)_?\d+")
"""One of several columns that have a 0 or 1 for each class."""
NAME_TITLE = re.compile(r"((image|img|photo|file|row|sample|item)_?)?(id|name|path|url)|file|image|img|key|uu?id")
PATH_TITLE = re.compile(r"((image|img|photo|file)_?)?(name|path)|file|image|img")
VECTOR_TITLE = re.compile(r"(\w+_)?(emb(edding)?|vec(tor)?|feat(ure)?|descriptor)s?")
CODE_TITLE = re.compile(r"\w*hash\w*|((binary|packed)_)?codes?(_?\d+)?|fingerprint|pdq")
ANNOTATION_TITLE = re.compile(
    r"((image|img|orig|original|file)_?)?(width|height|size|format)s?|channels|aspect_ratio|(b?box_?)?[xy]_?(min|max)"
    r"|timestamps?|date|time|datetime|mtime|(created|modified|updated)(_at)?|cam(era)?(_?id)?s?|latitude|longitude"
    r"|quality|score|similarity|confidence|status|error_message|licen[sc]e|captions?|exif"
    r"|(md5|sha\d*|crc\d*)(_?(sum|hash))?|checksum|(hash|code)_?(size|length|type|id)"
)
"""What describes an image, and is neither its features, its code nor its class."""
COUNTER_TITLE = re.compile(r"|unnamed:_0|#|no\.?|row|idx|index")
SPLIT_TITLE = re.compile(r"split|part|set|subset")
FLAG_TITLE = re.compile(r"is_(train|test|query|val)\w*")
"""A column of 0 and 1 that gives the split."""

IMAGE_SUFFIX = r"\.(?i:jpe?g?|jfif|a?png|bmp|gif|tiff?|webp|p[bgnp]m|avif|jp2|j2k|mpo|hei[cf]|cr[23]|nef|arw|dng)"
"""Camera raw files cannot be read, but they are photographs, so they are listed as left out."""
IMAGE_PATH = re.compile(rf".+{IMAGE_SUFFIX}")

_PARTS = {
    "base": ("base", "database", "db", "gallery", "retrieval"),
    "training": ("train", "training"),
    "queries": ("test", "testing", "query", "queries"),
    "validation": ("val", "valid", "validation", "dev"),
}
PART_NAMES = {name: role for role, names in _PARTS.items() for name in names}


def title_key(name: object) -> str:
    """A name without the differences that people do not mean."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().lower())


def is_known_title(name: str) -> bool:
    key = title_key(name)
    return len(key) > 1 and any(title.fullmatch(key) for title in (LABEL_TITLE, NAME_TITLE, SPLIT_TITLE))


def roles_of(names: Iterable[str]) -> dict[str, str]:
    """The role of each part of a split. Without a base the training rows are it, and likewise for the queries."""
    roles = {name: PART_NAMES[title_key(name)] for name in names}
    for needed, stand_in in (("base", "training"), ("queries", "validation")):
        if needed not in roles.values():
            roles = {name: needed if role == stand_in else role for name, role in roles.items()}
    return roles
