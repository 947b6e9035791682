"""The labels of a user's files in one form, so that a class has one name or number in all of them."""

from dataclasses import replace

import numpy as np

from hashbench.data.input_validation import require_distinct_classes, validate_labels
from hashbench.data.labels import is_distractor
from hashbench.errors import InputError
from hashbench.sources.own.request import Account
from hashbench.sources.own.rows import Rows


def validate_role_labels(roles: dict[str, Rows], account: Account) -> list[str]:
    """Put all the labels in one form, and return the class names. Training rows in the base need no labels."""
    inputs = {role: (own, rows.label_origin) for role, rows in roles.items() if (own := rows.labels.values) is not None}
    if not inputs:
        return []
    if unlabelled := [rows.origin for role, rows in roles.items() if role not in (*inputs, "training")]:
        raise InputError(f"{unlabelled[0]} has no labels, and other rows do; give labels for all or for none")
    if any(values.dtype.kind in "USO" for values, _ in inputs.values()):
        account.applied.add("label_case")
    arrays, class_names = validate_labels(list(inputs.values()), account.reading.label_case)
    for role, labels in zip(inputs, arrays, strict=True):
        roles[role] = replace(roles[role], labels=replace(roles[role].labels, values=labels))
    base_labels = arrays[list(inputs).index("base")]
    require_distinct_classes(base_labels, class_names, "image of the base")
    if distractor_count := is_distractor(base_labels).sum():
        account.remark(f"{distractor_count:,} rows have the label -1: they are distractors, relevant to no query")
    return class_names


def restore_class_names(parts: dict[str, list[Rows]], class_names: list[str]) -> dict[str, list[Rows]]:
    """Return the parts with names in place of class ids, unless a distractor needs the id -1."""
    arrays = [rows.labels.values for sources in parts.values() for rows in sources]
    if not class_names or any(labels is None or labels.ndim == 2 or is_distractor(labels).any() for labels in arrays):
        return parts
    names = np.array(class_names)
    return {
        part: [replace(rows, labels=replace(rows.labels, values=names[rows.labels.values])) for rows in sources]
        for part, sources in parts.items()
    }
