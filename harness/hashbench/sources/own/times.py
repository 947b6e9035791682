"""A table's column of times, as seconds."""

import numpy as np
import pandas as pd

from hashbench.data.origin import Origin
from hashbench.errors import InputError
from hashbench.sources.own import cells


def seconds_of(column: pd.Series, origin: Origin) -> np.ndarray:
    """Numbers as they are, and dates as Unix seconds. A date without a zone counts as UTC."""
    cells.require_filled(column.to_frame(), origin)
    texts = column if pd.api.types.is_datetime64_any_dtype(column) else column.astype(str).str.strip()
    if texts is not column and np.isfinite(numbers := pd.to_numeric(texts, errors="coerce").to_numpy(np.float64)).all():
        return numbers
    dates = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    if dates.isna().any():
        row = dates.isna().idxmax()
        raise InputError(
            f"{origin.locate(row)}: {column[row]!r} is not a time. Give numbers, or dates that start with the year, "
            "such as 2024-03-31 14:05; with the day or the month first they could mean either"
        )
    return (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(np.float64)
