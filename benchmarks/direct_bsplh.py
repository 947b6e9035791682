"""BSPLH as its formulas read: an L x L matrix, and a full eigendecomposition for each bit."""

import numpy as np


def direct_bsplh(x: np.ndarray, labelled: np.ndarray, labels: np.ndarray, bits: int, weight: float = 0.4) -> np.ndarray:
    x = x - x.mean(axis=0, dtype=np.float64)
    c, z = x.T @ x / len(x), x[labelled]
    similar = labels[:, None] == labels if labels.ndim == 1 else labels.astype(int) @ labels.T > 0
    s, h, directions = np.where(similar, 1.0, -1.0), 0.0, []
    for k in range(1, bits + 1):
        w = np.linalg.eigh(z.T @ s @ z / len(z) ** 2 + weight * c).eigenvectors[:, -1]
        y = np.where(z @ w > 0, 1.0, -1.0)
        h = h + np.outer(y, y)
        s = s + np.where(similar, np.maximum(k - h, 0), np.minimum(-k - h, 0)) / (2 * k)
        assert (np.diag(s) == 1).all()
        c = c - np.outer(c @ w, w)
        c = c - np.outer(w, w @ c)
        directions.append(w)
    return np.column_stack(directions)
