"""GIST-512, after Oliva and Torralba, "Modeling the Shape of the Scene" (2001).

They mirror an image at its edges and filter it by Fourier transforms. A mirrored image is a sum of cosines, and a
filter turns each into a cosine (by its even part) and a sine (by its odd part). So each response is a few real matrix
products, over only the frequencies that the filter passes, and two orientations that mirror each other share them.
"""

from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps
from scipy import fft, linalg
from threadpoolctl import threadpool_limits

from hashbench.search.compiled import kernel, reads, writes

_SCALES, _ORIENTATIONS, _GRID = 4, 8, 4
_DISTINCT = _ORIENTATIONS // 2 + 1  # the other orientations mirror these
_WHITENING_CYCLES, _WHITENING_PAD = 4, 5
_NEGLIGIBLE = 1e-6
_PARITIES = {(0, 0): slice(0, 5), (0, 1): slice(0, 4), (1, 0): slice(1, 5), (1, 1): slice(1, 4)}
"""For a part of the filters that is even (0) or odd (1) down and across, the orientations in which it is not zero."""


class _Scale(NamedTuple):
    parts: list[np.ndarray]
    """For each parity, (orientations, frequencies down, frequencies across)."""
    constant: np.ndarray
    """Each orientation's gain at frequency 0, which is the one entry that does not mirror."""


class Gist:
    """The mean response of 32 Gabor filters in each cell of a 4x4 grid, on the grey centre square of an image."""

    def __init__(self, pixels: int) -> None:
        self.pixels = size = max(_GRID, pixels - pixels % _GRID)
        self.provenance, self.batch = f"GIST-512 at {size} px", 32 if size <= 64 else 8
        padded = size + 2 * _WHITENING_PAD
        gains = np.exp(-np.log(2) * (fft.fftfreq(padded, 1 / padded) / _WHITENING_CYCLES) ** 2)
        self._blur = linalg.circulant(fft.ifft(gains).real)
        phases = np.pi / size * np.outer(np.arange(size), np.arange(size) + 0.5)
        norms = np.sqrt(np.where(np.arange(size), 2, 1) / size)[:, None]
        self._waves = np.array([norms * np.cos(phases), norms * np.sin(phases)], np.float32)
        self._scales = [_scale(0.3 / 1.85**scale * 2 * size, size) for scale in range(_SCALES)]

    def prepare(self, image: Image.Image) -> np.ndarray:
        return np.asarray(ImageOps.fit(image, (self.pixels, self.pixels)))

    def __call__(self, prepared: np.ndarray) -> np.ndarray:
        size, cosines = self.pixels, self._waves[0]
        spectra = cosines @ self._whitened(prepared @ np.ones(3)).astype(np.float32) @ cosines.T
        strips = np.zeros((_SCALES, len(spectra), _ORIENTATIONS, _GRID, size), np.float32)
        group = max(1, 128**2 // size**2)  # images whose responses fit in a core's cache
        responses = np.zeros((len(_PARITIES), _DISTINCT, group, size, size), np.float32)
        for start in range(0, len(spectra), group):
            own = spectra[start : start + group]
            for number, scale in enumerate(self._scales):
                self._filter(own, scale, responses[:, :, : len(own)])
                constants = np.outer(own[:, 0, 0] / size, scale.constant)
                _add_magnitudes(responses, constants, strips[number, start : start + group])
        cells = strips.reshape(*strips.shape[:-1], _GRID, -1).mean(axis=-1) / (size // _GRID)
        return cells.swapaxes(0, 1).reshape(len(spectra), -1)

    def one_thread_each(self) -> AbstractContextManager[object]:
        return threadpool_limits(1)

    def _filter(self, spectra: np.ndarray, scale: _Scale, responses: np.ndarray) -> None:
        for ((down, across), orientations), part, out in zip(_PARITIES.items(), scale.parts, responses, strict=True):
            band = part.shape[1]
            filtered = part[:, None] * spectra[:, :band, :band]
            rows = (filtered.reshape(-1, band) @ self._waves[across, :band]).reshape(*filtered.shape[:3], -1)
            np.matmul(self._waves[down, :band].T, rows, out=out[orientations])

    def _whitened(self, grey: np.ndarray) -> np.ndarray:
        """Log intensity less its local mean, over its local contrast."""
        grey -= grey.min(axis=(1, 2), keepdims=True)
        grey *= 255 / np.maximum(grey.max(axis=(1, 2), keepdims=True), 1e-9)
        pad, inner = (_WHITENING_PAD, _WHITENING_PAD), slice(_WHITENING_PAD, -_WHITENING_PAD)
        detail = np.pad(np.log1p(grey), ((0, 0), pad, pad), "symmetric")
        detail -= self._blur @ detail @ self._blur
        contrast = np.sqrt(np.abs(self._blur[inner] @ detail**2 @ self._blur[:, inner]))
        return detail[:, inner, inner] / (0.2 + contrast)


def _gabor(down: np.ndarray, across: np.ndarray, centre: float) -> np.ndarray:
    """Each orientation's gain at these frequencies, which are in cycles for each mirrored image."""
    directions = np.pi / _ORIENTATIONS * np.arange(_ORIENTATIONS)[:, None, None]
    turned = (np.arctan2(down, across) + directions + np.pi) % (2 * np.pi) - np.pi
    return np.exp(-3.5 * (np.hypot(down, across) / centre - 1) ** 2 - 2 * np.pi * turned**2)


def _scale(centre: float, size: int) -> _Scale:
    band = min(size, int(centre * (1 + np.sqrt(-np.log(_NEGLIGIBLE) / 3.5))) + 1)
    down, across = np.mgrid[:band, :band]
    quadrants = {(a, b): _gabor(a * down, b * across, centre) for a in (1, -1) for b in (1, -1)}
    parts = []
    for (odd_down, odd_across), orientations in _PARITIES.items():
        part = np.mean([a**odd_down * b**odd_across * gains[orientations] for (a, b), gains in quadrants.items()], 0)
        part[:, 0, 0] = 0
        parts.append(np.where(np.abs(part) < _NEGLIGIBLE**2, 0, part).astype(np.float32))  # tiny floats are slow
    return _Scale(parts, quadrants[1, 1][:, 0, 0].astype(np.float32))


@kernel(reads("float32", 5), reads("float32", 2), writes("float32", 4))
def _add_magnitudes(responses: np.ndarray, constants: np.ndarray, strips: np.ndarray) -> None:
    """Sum each orientation's magnitudes down each row of cells. The even and the doubly odd part are the real ones."""
    size = responses.shape[3]
    for image in range(len(strips)):
        for orientation in range(_ORIENTATIONS):
            source = min(orientation, _ORIENTATIONS - orientation)
            mirror, constant = np.float32(1 if source == orientation else -1), constants[image, orientation]
            for y in range(size):
                even, across = responses[0, source, image, y], responses[1, source, image, y]
                down, odd = responses[2, source, image, y], responses[3, source, image, y]
                strip = strips[image, orientation, y * _GRID // size]
                for x in range(size):
                    real, imaginary = even[x] - mirror * odd[x] + constant, down[x] + mirror * across[x]
                    strip[x] += np.sqrt(real * real + imaginary * imaginary)
