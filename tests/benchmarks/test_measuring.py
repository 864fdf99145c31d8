"""The checks on what a contender delivers, and the timing of it."""

import itertools
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from benchmarks import datasets, pixels
from benchmarks.checks import BatchChecker, WrongDeliveryError, epochs
from benchmarks.job import Job, Task
from benchmarks.timing import Stopwatch

JOB = Job(Task.TRAIN, "", samples=8, batch_size=4)


@pytest.mark.parametrize(
    ("shape", "dtype", "labels"),
    [
        ((4, 3, 224, 224), "float32", 4),
        ((4, 1, 224, 224), "uint8", 4),
        ((5, 3, 224, 224), "uint8", 5),
        ((4, 3, 224, 224), "uint8", 3),
    ],
)
def test_a_wrong_batch_is_refused(shape: tuple[int, ...], dtype: str, labels: int) -> None:
    checker = BatchChecker(JOB)
    assert checker.count((np.empty((4, 224, 224, 3), np.uint8), [0] * 4)) == 4
    with pytest.raises(WrongDeliveryError):
        checker.count((np.empty(shape, dtype), [0] * labels))


def test_a_short_epoch_is_refused() -> None:
    lengths = iter([8, 7])
    batches = epochs(lambda: [([0] * next(lengths), None)], samples=8)
    with pytest.raises(WrongDeliveryError, match="got 7"):
        list(batches)


def test_prefetched_batches_are_left_out_of_the_window(
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    now = 0.0

    def loader() -> Iterator[int]:
        nonlocal now
        yield from itertools.repeat(10, 500)
        while True:
            now += 0.125
            yield 10

    monkeypatch.setattr(time, "perf_counter", lambda: now)
    window = Stopwatch(loader(), []).time_steady(lead_in=0.5, seconds=2)
    assert window.samples / window.seconds == 80


def test_the_probe_tells_antialiasing_from_sampling_and_from_a_wrong_picture(
    tmp_path: Path,
) -> None:
    file, size, bilinear = tmp_path / "probe.jpg", (224, 224), Image.Resampling.BILINEAR
    pixels.write_probe(file, 640)
    expected = pixels.reference(file, Task.TRAIN)
    with Image.open(file) as picture:
        filtered = np.asarray(picture.resize(size, Image.Resampling.HAMMING))
        sampled = np.asarray(
            picture.transform(size, Image.Transform.EXTENT, (0, 0, 640, 640), bilinear)
        )
    assert pixels.decibels(filtered.transpose(2, 0, 1), expected) > pixels.SAME_DECIBELS
    assert pixels.WRONG_DECIBELS < pixels.decibels(sampled, expected) < pixels.SAME_DECIBELS
    assert pixels.decibels(expected[:, ::-1], expected) < pixels.WRONG_DECIBELS


def test_few_photos_are_repeated_and_keep_their_classes(tmp_path: Path) -> None:
    for name in ("cat/a.JPEG", "dog/b.jpg", "dog/notes.txt"):
        file = tmp_path / "in" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(name)
    data = datasets.stage_photos(datasets.find_photos(tmp_path / "in"), tmp_path / "out", 3)
    files, labels = Job(Task.TRAIN, str(data.path), data.samples, 1).photos()
    assert [Path(file).read_text() for file in files] == ["cat/a.JPEG"] * 2 + ["dog/b.jpg"] * 2
    assert (labels, data.samples) == ([0, 0, 1, 1], 4)
