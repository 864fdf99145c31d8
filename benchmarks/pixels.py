"""Tells whether a contender gives the same pixels as Pillow's antialiased bilinear resize.

The contender runs the pipeline that is timed, with the whole picture as its crop and no flip, on
a generated picture. So the answer doesn't depend on the photos at hand.
"""

import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from benchmarks.job import CROP, EVAL_RESIZE, MEAN, STD, Task

# Any antialiasing filter scores above this on the probe, and plain bilinear sampling below it.
SAME_DECIBELS = 35.0
# Below this the picture itself is wrong: another crop, channel order or normalisation.
WRONG_DECIBELS = 20.0
_IDENTICAL_DECIBELS = 99.0


def write_probe(file: Path, side: int) -> None:
    """Writes a square JPEG with a photo's traits: detail at every scale, and smooth colour."""
    rng = np.random.default_rng(0)

    def noise(cells: int, channels: int) -> NDArray[np.float32]:
        planes = [
            Image.fromarray(plane).resize((side, side), Image.Resampling.BILINEAR)
            for plane in rng.standard_normal((channels, cells, cells), np.float32)
        ]
        return np.stack([np.asarray(plane) for plane in planes], axis=-1)

    picture = 128 + 30 * noise(8, 3) + 16 * sum(noise(side // n, 1) for n in (1, 2, 8, 32))
    Image.fromarray(picture.clip(0, 255).astype(np.uint8)).save(file, quality=90)


def reference(file: Path, task: Task) -> NDArray[np.uint8]:
    side = EVAL_RESIZE if task is Task.EVAL else CROP
    with Image.open(file) as picture:
        resized = np.asarray(picture.resize((side, side), Image.Resampling.BILINEAR))
    margin = (side - CROP) // 2
    return resized[margin : margin + CROP, margin : margin + CROP]


def decibels(sample: NDArray[np.generic], expected: NDArray[np.uint8]) -> float:
    """The PSNR of one delivered sample, in either layout, normalised or not."""
    levels = sample.astype(np.float64)
    if levels.shape[0] == 3:
        levels = levels.transpose(1, 2, 0)
    if sample.dtype == np.float32:
        levels = (levels * STD + MEAN) * 255
    error = float(np.mean((levels - expected) ** 2))
    if error == 0:
        return _IDENTICAL_DECIBELS
    return min(10 * math.log10(255**2 / error), _IDENTICAL_DECIBELS)
