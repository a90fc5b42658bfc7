"""A sound as a picture, for a model of pictures."""

import numpy as np
from jaxtyping import Float
from PIL import Image

RATE = 16_000
_WINDOW, _HOP, _BANDS, _DECIBELS = 512, 160, 80, 80


def spectrogram(samples: Float[np.ndarray, " samples"]) -> Image.Image:
    """Time runs to the right and the mel scale upwards. The loudest point is white."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(samples, _WINDOW // 2), _WINDOW)[::_HOP]
    power = np.abs(np.fft.rfft(windows * np.hanning(_WINDOW))) ** 2
    mels = np.log1p(np.fft.rfftfreq(_WINDOW, 1 / RATE) / 700)
    bands = np.maximum(1 - np.abs(mels / mels[-1] * (_BANDS + 1) - np.arange(_BANDS, 0, -1)[:, None]), 0)
    loudness = 10 * np.log10(bands / bands.sum(1, keepdims=True) @ power.T + 1e-10)
    tones = (1 + (loudness - loudness.max()) / _DECIBELS).clip(min=0)
    return Image.fromarray((255 * tones).astype(np.uint8)).convert("RGB")
