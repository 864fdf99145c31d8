"""SPDL's threaded pipeline, in the two forms that its examples show.

By default the threads run torchvision's decoder and transforms. The "ffmpeg" variant uses
`spdl.io`, which crops and scales before it converts to RGB.
"""

# mypy: disable-error-code="import-not-found, import-untyped"

import functools
import random
from collections.abc import Callable, Iterator
from typing import Any

import spdl.io
import torch
from spdl.pipeline import PipelineBuilder

from benchmarks.contenders.crops import random_box
from benchmarks.contenders.pytorch import tensor_reader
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


def _ffmpeg_frame(job: Job, path: str) -> Any:
    packets = spdl.io.demux_image(path)
    width, height = packets.width, packets.height
    if job.task is Task.EVAL:
        across = down = min(width, height) * CROP // EVAL_RESIZE
        left, top = (width - across) // 2, (height - down) // 2
    else:
        left, top, across, down = random_box(job, width, height)
    filters = [
        f"crop={across}:{down}:{left}:{top}",
        f"scale={CROP}:{CROP}:flags=bilinear",
    ]
    if job.task is not Task.EVAL and random.random() < job.flip:
        filters.append("hflip")
    return spdl.io.decode_packets(packets, filter_desc=",".join([*filters, "format=rgb24"]))


def _ffmpeg_stack(job: Job, frames: list[Any]) -> Any:
    images = spdl.io.to_torch(spdl.io.convert_frames(frames))
    if job.task is not Task.TRAIN_FLOAT:
        return images
    mean, std = (255 * torch.tensor(values).repeat(CROP).view(CROP, 3) for values in (MEAN, STD))
    return images.float().sub_(mean).div_(std)


def _samples(job: Job) -> Iterator[tuple[str, int]]:
    samples = list(zip(*job.photos(), strict=True))
    while True:
        if job.task is not Task.EVAL:
            random.shuffle(samples)
        yield from samples


def batches(job: Job) -> Batches:
    torch.set_num_threads(1)
    read: Callable[[str], Any] = tensor_reader(job)
    stack: Callable[[list[Any]], Any] = torch.stack
    if job.variant == "ffmpeg":
        read, stack = (
            functools.partial(_ffmpeg_frame, job),
            functools.partial(_ffmpeg_stack, job),
        )

    def load(samples: list[tuple[str, int]]) -> Batch:
        images = stack([read(path) for path, _ in samples])
        return images, torch.tensor([label for _, label in samples])

    threads = CORES + 1  # The spare one uses a core while another waits for the GIL.
    # A task for each batch, not each photo, keeps the event loop's share of the cores small.
    pipeline = (
        PipelineBuilder()
        .add_source(_samples(job))
        .aggregate(job.batch_size)
        .pipe(load, concurrency=threads, max_failures=0)
        .add_sink(CORES)
        .build(num_threads=threads)
    )
    with pipeline.auto_stop():
        yield from pipeline
