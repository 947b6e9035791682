"""From the user's sources to their roles: the base, queries, validation queries and training rows."""

import numpy as np

from hashbench.data.checking import row_prints
from hashbench.data.labels import DISTRACTOR, is_distractor, share_of_each_class
from hashbench.errors import InputError
from hashbench.sources.formats.titles import PART_NAMES, roles_of
from hashbench.sources.own.request import Account
from hashbench.sources.own.rows import Rows

TEST_SHARE, MAX_HELD_OUT = 0.2, 10_000


def is_unlabelled(values: np.ndarray | None) -> bool:
    """Model hubs give -1 to every image of a test set whose labels are withheld."""
    markers = (None, DISTRACTOR, str(DISTRACTOR), f"{DISTRACTOR}.0")
    return values is None or (values.ndim == 1 and all(np.ndim(v) == 0 and v in markers for v in values))


def own_split(sources: list[Rows], account: Account) -> dict[str, Rows]:
    """The roles that a source's folders, shards or split column give to its rows. With no split, all are the base."""
    parts: dict[str, Rows] = {}
    for rows in sources:
        if rows.labels.parts is None:
            return {"base": rows}
        meant = np.array([PART_NAMES[name] for name in rows.labels.parts])
        for role in np.unique(meant):
            name = rows.labels.parts[np.argmax(meant == role)]
            if any(PART_NAMES[other] == role for other in parts):
                raise InputError(f"{rows.origin} is a second folder of {role}; name the base, and one with --queries")
            parts[name] = rows.take(np.flatnonzero(meant == role))
    if not all(is_unlabelled(rows.labels.values) for rows in parts.values()):
        for name, role in roles_of(parts).items():
            if role in ("queries", "validation") and is_unlabelled(parts[name].labels.values):
                account.remark(f"the {len(parts.pop(name)):,} rows of `{name}` have no labels, and are left out")
    if len(parts) == 1:
        return {"base": parts.popitem()[1]}
    roles = {role: parts[name] for name, role in roles_of(parts).items()}
    if "base" not in roles:
        raise InputError(f"{sources[0].origin} has the parts {' and '.join(parts)}, and none is a base")
    sizes = (f"`{name}` is the {role} ({len(parts[name]):,} rows)" for name, role in roles_of(parts).items())
    account.remark(f"the source has its own split: {', '.join(sizes)}")
    return roles


def held_out(base: Rows, account: Account) -> tuple[Rows, Rows]:
    """The base and the queries, where the user gave none. Distractors and classes of one image stay in the base."""
    account.applied.add("test_share")
    labels, size = base.labels.values, len(base)
    groups = np.zeros(size, np.int64) if labels is None else labels
    share = min(account.reading.test_share or TEST_SHARE, MAX_HELD_OUT / size)
    chosen = share_of_each_class(groups, share, np.random.default_rng(0))
    if groups.ndim == 1:
        _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        chosen = chosen[(sizes[group[chosen]] > 1) & ~is_distractor(groups[chosen])]
    if not 0 < len(chosen) < size:
        raise InputError(
            f"{base.origin} has too few images in each class to hold some out; check its labels, or give --queries"
        )
    return base.take(np.setdiff1d(np.arange(size), chosen)), base.take(chosen)


def find_training(training: Rows, base: Rows, queries: list[Rows], are_codes: bool) -> tuple[np.ndarray, Rows]:
    """The rows of the base that are training rows, and the training rows that are outside it."""
    if base.labels.values is None:
        raise InputError("training rows are those whose labels methods see, and the base has none; see --label-column")
    if are_codes:  # equal codes are not copies
        return np.empty(0, np.int64), _with_labels(training)
    known, wanted = identities(base), identities(training)
    outside = np.flatnonzero(~np.isin(wanted, known))
    if asked := sum(np.count_nonzero(np.isin(identities(rows), wanted[outside])) for rows in queries):
        raise InputError(f"{asked:,} of the queries are also training rows; give --queries that are not")
    return np.flatnonzero(np.isin(known, wanted)), _with_labels(training.take(outside))


def _with_labels(outside: Rows) -> Rows:
    if len(outside) and outside.labels.values is None:
        raise InputError(f"{len(outside):,} training rows are not in the base, so they need labels of their own")
    return outside


def identities(rows: Rows) -> np.ndarray:
    """A number for each row, which is the same for the same image file or the same features."""
    if rows.are_images:
        return np.array([hash(picture.stamp or picture.name) for picture in rows.x[rows.positions]])
    return np.concatenate([*map(row_prints, rows.blocks())])
