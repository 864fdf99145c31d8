"""Transforms, with the names, arguments and meaning of `torchvision.transforms.v2`.

An op here is only a description. The server checks its arguments, and runs it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

__all__ = [
    "CenterCrop",
    "Decode",
    "Normalize",
    "Op",
    "RandomCrop",
    "RandomHorizontalFlip",
    "RandomResizedCrop",
    "Resize",
    "ToDtype",
]


@dataclass(frozen=True)
class Op:
    """The base of all ops."""


@dataclass(frozen=True)
class Decode(Op):
    """Says how an image file becomes pixels. Any other op on the field implies `Decode()`.

    `mode` is "RGB", "RGB_ALPHA", "GRAY", "GRAY_ALPHA" or "UNCHANGED". With `dct_scaling`, a JPEG of
    over 1.5 megapixels is shrunk while it is decoded, to no less than twice the size wanted.
    """

    mode: str | Enum = "RGB"
    apply_exif: bool = True
    dct_scaling: bool = True


@dataclass(frozen=True)
class Resize(Op):
    """Resizes to `(height, width)`, or so that the shorter side is `size`."""

    size: int | Sequence[int] | None
    interpolation: str | Enum = "bilinear"
    max_size: int | None = None
    antialias: bool = True


@dataclass(frozen=True)
class CenterCrop(Op):
    """Keeps the middle, padding a smaller image with zeros."""

    size: int | Sequence[int]


@dataclass(frozen=True)
class RandomCrop(Op):
    """Keeps a part of the given size at a random place, after any padding."""

    size: int | Sequence[int]
    padding: int | Sequence[int] | None = None
    pad_if_needed: bool = False
    fill: int | Sequence[int] = 0
    padding_mode: str = "constant"


@dataclass(frozen=True)
class RandomResizedCrop(Op):
    """Keeps a part of random area and aspect ratio, resized to `size`."""

    size: int | Sequence[int]
    scale: tuple[float, float] = (0.08, 1.0)
    ratio: tuple[float, float] = (3 / 4, 4 / 3)
    interpolation: str | Enum = "bilinear"
    antialias: bool = True


@dataclass(frozen=True)
class RandomHorizontalFlip(Op):
    """Swaps left and right with probability `p`."""

    p: float = 0.5


@dataclass(frozen=True)
class ToDtype(Op):
    """Converts to a type given by name, or as NumPy's or torch's. `scale` maps 255 to 1.0."""

    dtype: object
    scale: bool = False


@dataclass(frozen=True)
class Normalize(Op):
    """Gives `(value - mean) / std` for each channel of a float image."""

    mean: Sequence[float] | float
    std: Sequence[float] | float
    inplace: bool = False
