"""Decoding image files as a viewer would show them."""

import io
import math
import os
import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps
from pillow_heif import register_heif_opener

UNREADABLE = (
    *(OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, LookupError, ArithmeticError, struct.error),
    Image.DecompressionBombError,
)
"""What Pillow raises for a damaged file or for damaged metadata."""
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""By EXIF orientation."""
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_MOST_MISSING = 0.1

register_heif_opener()


@dataclass(frozen=True, slots=True)
class Picture:
    """One image of a source, not yet read."""

    name: str
    read: Callable[[], bytes | np.ndarray]
    """An image file's bytes, or pixels (height, width, 3)."""
    label: Any = None
    subclass: int | None = None
    stamp: object = None
    """Something that changes when the image does."""
    time: float | None = None
    """From a table. Without one, the photo's own date is taken."""
    place: int | None = None


def picture_file(path: Path, name: str) -> Picture:
    try:
        state = path.stat()
    except OSError:  # reading it will say why
        return Picture(name, path.read_bytes)
    return Picture(name, path.read_bytes, stamp=(os.path.realpath(path), state.st_size, state.st_mtime_ns))


def as_array(pictures: Iterable[Picture]) -> np.ndarray:
    return np.fromiter(pictures, object)


def is_jpeg(data: bytes) -> bool:
    return data.startswith(_JPEG_START)


def _opened(data: bytes) -> Image.Image:
    """A JPEG file that is cut short is grey where its data has ended. A tenth of it may be."""
    image = Image.open(io.BytesIO(data))
    try:
        image.load()
    except OSError:
        if not is_jpeg(data):
            raise
        image = Image.open(io.BytesIO(data + _JPEG_END))
        if (np.asarray(image.convert("RGB")) == 128).all(axis=2).mean() > _MOST_MISSING:
            raise
    return image


def _apply_orientation(image: Image.Image) -> Image.Image:
    """`ImageOps.exif_transpose` also writes the EXIF block again, which fails if any other tag is mistyped."""
    try:
        transposition = _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except UNREADABLE:  # a viewer ignores a broken block
        return image
    return image if transposition is None else image.transpose(transposition)


def decode(data: bytes) -> Image.Image:
    """An upright RGB image. What is transparent becomes white. Raises one of UNREADABLE."""
    image = _apply_orientation(_opened(data))
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to 255, not scale it
        image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def time_taken(image: Image.Image) -> float:
    """The camera's date, in Unix seconds as if it were UTC, or NaN."""
    try:
        (exif := Image.Exif()).load(image.info.get("exif") or b"")
        text = str(exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal])
        return datetime.strptime(text.strip("\0 "), "%Y:%m:%d %H:%M:%S").replace(tzinfo=UTC).timestamp()
    except UNREADABLE:
        return math.nan


def encode(image: Image.Image, pixels: int) -> bytes:
    """A file of the image, at most `pixels` on its longer side. A small image is kept without loss."""
    image, file = image.copy(), io.BytesIO()
    image.thumbnail((pixels, pixels), Image.Resampling.LANCZOS)
    if max(image.size) <= 64:
        image.save(file, "PNG", compress_level=1)
    else:
        image.save(file, "JPEG", quality=90)
    return file.getvalue()


def shrunk(data: bytes, pixels: int) -> bytes:
    """A square JPEG of an image file's centre."""
    file = io.BytesIO()
    ImageOps.fit(decode(data), (pixels, pixels)).save(file, "JPEG", quality=85)
    return file.getvalue()
