"""Naming a dataset, and what is known of one."""

import os
from dataclasses import dataclass
from typing import Any


class Dataset:
    """A dataset with its format stated, or with options: `Dataset("val", classes=[...])`."""

    def __init__(
        self, name: str | os.PathLike[str], format: str | None = None, **options: object
    ) -> None:
        self.name = os.fspath(name)
        self.format = format
        self.options = options

    def __repr__(self) -> str:
        options = "".join(f", {name}={value!r}" for name, value in self.options.items())
        return f"Dataset({self.name!r}, format={self.format!r}{options})"


@dataclass(frozen=True)
class Field:
    """One sample's value of a field."""

    dtype: str
    """A NumPy name, or "bytes" or "str"."""
    shape: tuple[int | None, ...]
    """None is a length that differs between samples."""


@dataclass(frozen=True)
class DatasetInfo:
    """A dataset as a loader's pipeline gives it."""

    format: str
    num_samples: int
    classes: list[str]
    """A label is a position in this list."""
    schema: dict[str, Field]
    fingerprint: str
    """Equal for copies of the same data, wherever they lie."""


def read_info(described: dict[str, Any]) -> DatasetInfo:
    schema = {
        name: Field(dtype, tuple(None if length < 0 else length for length in shape))
        for name, dtype, shape in described["schema"]
    }
    return DatasetInfo(**{**described, "schema": schema})
