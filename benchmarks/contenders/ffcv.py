"""FFCV, from its own file format, mapped from the page cache, with a worker for each core.

The conversion isn't timed. It keeps each photo's JPEG bytes as they are, where FFCV's writer
would encode them again, so FFCV decodes what the other contenders decode.
"""

# mypy: disable-error-code="import-not-found, import-untyped"

from pathlib import Path
from typing import Any

import numpy as np
from ffcv.fields import IntField, RGBImageField
from ffcv.fields.decoders import (
    CenterCropRGBImageDecoder,
    IntDecoder,
    RandomResizedCropRGBImageDecoder,
)
from ffcv.fields.rgb_image import IMAGE_MODES
from ffcv.loader import Loader, OrderOption
from ffcv.transforms import NormalizeImage, RandomHorizontalFlip
from ffcv.writer import DatasetWriter
from PIL import Image

from benchmarks.checks import epochs
from benchmarks.job import CORES, CROP, EVAL_RESIZE, MEAN, STD, Batches, Job, Task


def _store_unchanged(destination: Any, path: str, allocate: Any) -> None:
    with Image.open(path) as picture:
        destination["width"], destination["height"] = picture.size
    encoded = np.fromfile(path, np.uint8)
    destination["mode"] = IMAGE_MODES["jpg"]
    destination["data_ptr"], storage = allocate(encoded.size)
    storage[:] = encoded


def _convert(job: Job) -> str:
    target = Path(job.path).with_suffix(".beton")
    if not target.exists():
        files, labels = job.photos()
        image = RGBImageField(write_mode="jpg")
        image.encode = _store_unchanged
        # A sample must fit in a page, and a page is a power of two from 8 MiB.
        page_size = 1 << max(23, max(Path(file).stat().st_size for file in files).bit_length())
        fields = {"image": image, "label": IntField()}
        writer = DatasetWriter(str(target), fields, page_size=page_size, num_workers=1)
        writer.from_indexed_dataset(list(zip(files, labels, strict=True)))
    return str(target)


def _steps(job: Job) -> list[Any]:
    if job.task is Task.EVAL:
        return [CenterCropRGBImageDecoder((CROP, CROP), CROP / EVAL_RESIZE)]
    steps = [
        RandomResizedCropRGBImageDecoder((CROP, CROP), job.scale, job.ratio),
        RandomHorizontalFlip(job.flip),
    ]
    if job.task is Task.TRAIN_FLOAT:
        steps.append(NormalizeImage(255 * np.array(MEAN), 255 * np.array(STD), np.float32))
    return steps


def batches(job: Job) -> Batches:
    indices = np.tile(np.arange(job.samples, dtype=np.uint64), job.repeats)
    loader = Loader(
        _convert(job),
        job.batch_size,
        num_workers=CORES,
        os_cache=True,
        order=OrderOption.SEQUENTIAL if job.task is Task.EVAL else OrderOption.RANDOM,
        seed=job.seed,
        indices=indices,
        pipelines={"image": _steps(job), "label": [IntDecoder()]},
    )
    yield from epochs(lambda: loader, len(indices) - len(indices) % job.batch_size)
