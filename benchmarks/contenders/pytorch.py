"""PyTorch's DataLoader, with a persistent worker on each core for photos and none for tensors.

By default photos go through `decode_image` and the v2 transforms as uint8 tensors, as
torchvision's performance notes advise. The "pillow" variant lets libjpeg scale large photos down
as it decodes. The "bulk" variant gathers a batch of rows with one call.
"""

# mypy: disable-error-code="import-not-found, import-untyped"
# mypy: allow-subclassing-any

import random
from collections.abc import Callable, Iterator
from typing import Any

import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset, TensorDataset
from torchvision.io import decode_image
from torchvision.transforms import v2

from benchmarks.checks import epochs
from benchmarks.contenders.crops import random_box
from benchmarks.datasets import read_fashion
from benchmarks.job import (
    CORES,
    CROP,
    EVAL_RESIZE,
    MEAN,
    STD,
    Batch,
    Batches,
    Job,
    Task,
)


def tensor_reader(job: Job) -> Callable[[str], Any]:
    """From a file's path to a finished sample."""
    if job.task is Task.EVAL:
        steps = [v2.Resize(EVAL_RESIZE), v2.CenterCrop(CROP)]
    else:
        steps = [
            v2.RandomResizedCrop(CROP, job.scale, job.ratio),
            v2.RandomHorizontalFlip(job.flip),
        ]
    if job.task is Task.TRAIN_FLOAT:
        steps += [
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize(MEAN, STD, inplace=True),
        ]
    transform = v2.Compose(steps)
    return lambda path: transform(decode_image(path, mode="RGB"))


def _pillow_reader(job: Job) -> Callable[[str], Any]:
    def read(path: str) -> Any:
        with Image.open(path) as file:
            width, height = file.size
            left, top, across, down = random_box(job, width, height)
            # The crop keeps at least twice the output's size, as in Feedline.
            drafted = file.draft("RGB", (2 * CROP * width // across, 2 * CROP * height // down))
            k = drafted[1][2] / width if drafted else 1
            box = (left * k, top * k, (left + across) * k, (top + down) * k)
            picture = file.resize((CROP, CROP), Image.Resampling.BILINEAR, box)
        if picture.mode != "RGB":
            picture = picture.convert("RGB")
        if random.random() < job.flip:
            picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        return v2.functional.pil_to_tensor(picture)

    return read


class _Photos(Dataset[Batch]):
    def __init__(self, job: Job) -> None:
        self._files, self._labels = job.photos()
        self._length = job.samples * job.repeats
        self._read = _pillow_reader(job) if job.variant == "pillow" else tensor_reader(job)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> Batch:
        index %= len(self._files)
        return self._read(self._files[index]), self._labels[index]


class _Rows(Dataset[Batch]):
    """Takes a whole batch's indices at once, for a DataLoader with automatic batching off."""

    def __init__(self, images: torch.Tensor, labels: torch.Tensor) -> None:
        self._images, self._labels = images, labels

    def __getitem__(self, index: torch.Tensor) -> Batch:
        return self._images.index_select(0, index), self._labels.index_select(0, index)


class _ShuffledBatches:
    def __init__(self, job: Job) -> None:
        self._job = job

    def __iter__(self) -> Iterator[torch.Tensor]:
        yield from torch.split(torch.randperm(self._job.samples), self._job.batch_size)


def _fashion_loader(job: Job) -> DataLoader[Any]:
    images, labels = map(torch.from_numpy, read_fashion(job.path))
    if job.variant == "bulk":
        return DataLoader(_Rows(images, labels), batch_size=None, sampler=_ShuffledBatches(job))
    return DataLoader(TensorDataset(images, labels), job.batch_size, shuffle=True)


def batches(job: Job) -> Batches:
    torch.set_num_threads(1)
    torch.manual_seed(job.seed)
    if job.task is Task.FASHION:
        loader, samples = _fashion_loader(job), job.samples
    else:
        photos = _Photos(job)
        samples = len(photos)
        loader = DataLoader(
            photos,
            job.batch_size,
            shuffle=job.task is not Task.EVAL,
            num_workers=0 if job.probe else CORES,
            persistent_workers=not job.probe,
        )
    yield from epochs(lambda: loader, samples)
