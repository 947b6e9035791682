"""GIST-512 as Oliva and Torralba compute it, by Fourier transforms: the oracle and the peer of ours."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageOps
from scipy import fft

_SCALES, _ORIENTATIONS, _GRID = 4, 8, 4
_WHITENING_CYCLES, _WHITENING_PAD = 4, 5


class DirectGist:
    """The mean response of 32 Gabor filters in each cell of a 4x4 grid, on the grey centre square of an image."""

    def __init__(self, pixels: int) -> None:
        self.pixels = max(_GRID, pixels - pixels % _GRID)
        radius, _ = _frequencies(self.pixels + 2 * _WHITENING_PAD)
        self._blur = np.exp(-np.log(2) * (radius / _WHITENING_CYCLES) ** 2)
        radius, angle = _frequencies(2 * self.pixels)
        centres = 0.3 / 1.85 ** np.arange(_SCALES) * 2 * self.pixels
        turned = (angle + np.pi / _ORIENTATIONS * np.arange(_ORIENTATIONS)[:, None, None] + np.pi) % (2 * np.pi) - np.pi
        exponent = 3.5 * (radius / centres[:, None, None, None] - 1) ** 2 + 2 * np.pi * turned**2
        self._filters = np.exp(-np.minimum(exponent, 50)).reshape(-1, *radius.shape).astype(np.float32)

    def __call__(self, images: Sequence[Image.Image]) -> np.ndarray:
        size, half, cell = self.pixels, self.pixels // 2, self.pixels // _GRID
        grey = np.stack([np.asarray(ImageOps.fit(image, (size, size))).mean(axis=2) for image in images])
        grey -= grey.min(axis=(1, 2), keepdims=True)
        grey *= 255 / np.maximum(grey.max(axis=(1, 2), keepdims=True), 1e-9)
        spectra = fft.fft2(_mirrored(self._whitened(grey), half).astype(np.float32))
        rows = fft.ifft(spectra[:, None] * self._filters, axis=3, overwrite_x=True)[..., half:-half]
        responses = np.abs(fft.ifft(rows, axis=2)[:, :, half:-half])
        cells = responses.reshape(len(grey), -1, _GRID, cell, _GRID, cell).mean(axis=(3, 5))
        return cells.reshape(len(grey), -1)

    def _whitened(self, grey: np.ndarray) -> np.ndarray:
        """Log intensity less its local mean, over its local contrast."""
        detail = _mirrored(np.log1p(grey), _WHITENING_PAD)
        detail = detail - fft.ifft2(fft.fft2(detail) * self._blur).real
        detail /= 0.2 + np.sqrt(np.abs(fft.ifft2(fft.fft2(detail**2) * self._blur)))
        return detail[:, _WHITENING_PAD:-_WHITENING_PAD, _WHITENING_PAD:-_WHITENING_PAD]


def _frequencies(size: int) -> tuple[np.ndarray, np.ndarray]:
    """The radius, in cycles for each image, and the angle of each entry of a Fourier transform."""
    across, down = np.meshgrid(*[fft.fftfreq(size, 1 / size)] * 2)
    return np.hypot(across, down), np.arctan2(down, across)


def _mirrored(images: np.ndarray, pad: int) -> np.ndarray:
    return np.pad(images, ((0, 0), (pad, pad), (pad, pad)), "symmetric")
