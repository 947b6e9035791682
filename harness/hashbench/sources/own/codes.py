"""Binary codes as other programs save them, as one bit in each column and without their padding."""

from dataclasses import replace

import numpy as np

from hashbench.data.codes import are_whole
from hashbench.data.input_validation import get_bit_threshold, validate_packed_codes
from hashbench.errors import InputError
from hashbench.sources.formats.content import Metadata
from hashbench.sources.own.request import Account
from hashbench.sources.own.rows import Rows

_MIN_PADDING_BITS = 2  # a single zero bit is more often a constant bit, or the sign of an int64
_MIN_CODES, _MAX_UNUSED_BITS = 16, 3  # among so many codes, a word uses all but a few of its highest bits


def convert_codes(roles: dict[str, Rows], metadata: Metadata, account: Account) -> tuple[int, int] | None:
    """Replace the values of every role by bits. Return the range of code lengths that fit, if none is stated."""
    account.applied |= {"codes", "bits"}
    base, sources = roles["base"], list({id(rows.x): rows for rows in roles.values()}.values())
    is_packed = base.code_form == "bytes" or (base.code_form is None and _is_packed(base, metadata, account))
    if is_packed:
        packed = validate_packed_codes([(rows.x, rows.origin) for rows in sources], "give --codes bits")
        if not (account.reading.bits or "bits" in metadata):
            _require_full_words(base, packed[0])
        bits = [np.unpackbits(codes, axis=1, bitorder="little").view(bool) for codes in packed]
    else:
        bits = [_binarize(rows, account) for rows in sources]
    is_used = np.any([codes.any(axis=0) for codes in bits], axis=0)
    padding = _find_padding(is_used) if is_packed else np.empty(0, np.int64)
    stored_count, length_range = len(is_used), None
    if bit_count := account.reading.bits or _get_stated_length(metadata, base, is_packed):
        padding = _select_padding(is_used, padding, bit_count, base, may_extend=is_packed)
    elif len(padding):
        length_range = stored_count - len(padding), stored_count
        bit_count = length_range[len(padding) < _MIN_PADDING_BITS]
        account.remark(
            f"{base.origin}: the last {len(padding)} of the {stored_count} bits are 0 in every code, so the codes are "
            f"taken as {bit_count} bits. --bits, or `bits` in a declaration, states another length"
        )
    if bit_count:
        bits = [np.delete(codes, padding, axis=1) for codes in bits]
        bits = [np.pad(codes, ((0, 0), (0, bit_count - codes.shape[1]))) for codes in bits]
    converted = {id(rows.x): codes for rows, codes in zip(sources, bits, strict=True)}
    roles.update({role: replace(rows, x=converted[id(rows.x)], columns=[]) for role, rows in roles.items()})
    return length_range


def _is_packed(base: Rows, metadata: Metadata, account: Account) -> bool:
    if account.reading.codes:
        return account.reading.codes == "packed"
    return metadata.get("point_type") == "binary" and base.x.dtype == np.uint8 and base.x[:1000].max() > 1


def _binarize(rows: Rows, account: Account) -> np.ndarray:
    threshold = get_bit_threshold(rows.x, rows.origin, "--codes packed")
    if not are_whole(rows.x):
        how = "values from 0 to 1, and those above 0.5 are taken as 1"
        account.remark(f"{rows.origin} has {how if threshold else 'real values, and their signs are taken'}")
    return rows.x > threshold


def _require_full_words(base: Rows, packed: np.ndarray) -> None:
    """Raise InputError for a column of small numbers, such as a width, among the wide words of a code."""
    word_size = packed.shape[1] // base.x.shape[1]
    if word_size == 1 or len(base.columns) < 2 or len(packed) < _MIN_CODES:
        return
    for title, word in zip(base.columns, np.bitwise_or.reduce(packed.view(f"<u{word_size}")).tolist(), strict=True):
        if word.bit_length() < 8 * word_size - _MAX_UNUSED_BITS and title not in base.kept:
            raise InputError(
                f"{base.origin}: column {title} uses only {word.bit_length()} of the {8 * word_size} bits of a word, "
                "so it may be no part of the code; name the code's columns with --keep-column, or give its --bits"
            )


def _find_padding(is_used: np.ndarray) -> np.ndarray:
    """Return the columns after the last bit that any code sets, in the bit order under which they are more."""
    little = np.arange(len(is_used))
    paddings = [order[np.flatnonzero(is_used[order]).max(initial=0) + 1 :] for order in (little, little ^ 7)]
    return max(paddings, key=len)


def _get_stated_length(metadata: Metadata, base: Rows, is_packed: bool) -> int | None:
    """Return the length that the file states for codes that may be padded. A `dimension` may count bytes."""
    if "bits" in metadata and (is_packed or base.code_form == "hexadecimal strings"):
        return int(metadata["bits"])
    return dimension if is_packed and (dimension := int(metadata.get("dimension", 0))) > base.x.shape[1] else None


def _select_padding(is_used: np.ndarray, last: np.ndarray, bit_count: int, base: Rows, may_extend: bool) -> np.ndarray:
    """Return the columns to drop for `bit_count` bits. They are 0 in every code, so no distance changes."""
    unused = np.concatenate([np.setdiff1d(np.flatnonzero(~is_used), last), last])
    surplus = len(is_used) - bit_count
    if surplus > len(unused) or (surplus < 0 and not (may_extend and base.x.shape[1] == 1)):
        raise InputError(
            f"{base.origin} has codes of {len(is_used)} bits, of which {is_used.sum()} are in use, so their length "
            f"cannot be {bit_count}; give the right one with --bits"
        )
    return unused[len(unused) - max(surplus, 0) :]
