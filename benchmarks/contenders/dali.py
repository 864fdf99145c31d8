"""NVIDIA DALI on the CPU: a decoder that reads only the crop, and a thread for each core."""

# mypy: disable-error-code="import-not-found, import-untyped"

from typing import Any

import numpy as np
from nvidia.dali import Pipeline, fn, math, types

from benchmarks.job import CORES, CROP, EVAL_RESIZE, MEAN, STD, Batches, Job, Task


def _images(job: Job, encoded: Any) -> Any:
    if job.task is Task.EVAL:
        # Resize then CenterCrop, as one resize of the centre: nothing outside it is decoded.
        shape = fn.peek_image_shape(encoded, dtype=types.FLOAT)
        side = math.min(shape[0], shape[1]) * (CROP / EVAL_RESIZE)
        centre = fn.decoders.image_crop(encoded, device="cpu", crop_h=side, crop_w=side)
        return fn.resize(centre, size=[CROP, CROP], antialias=True)
    crop = fn.decoders.image_random_crop(
        encoded, device="cpu", random_area=job.scale, random_aspect_ratio=job.ratio
    )
    flip = fn.random.coin_flip(probability=job.flip)
    if job.task is Task.TRAIN:
        # A negative width makes the resize flip too.
        return fn.resize(crop, resize_x=CROP * (1.0 - 2.0 * flip), resize_y=CROP, antialias=True)
    return fn.crop_mirror_normalize(
        fn.resize(crop, size=[CROP, CROP], antialias=True),
        mirror=flip,
        mean=[255 * mean for mean in MEAN],
        std=[255 * std for std in STD],
    )


def batches(job: Job) -> Batches:
    files, labels = job.photos()
    pipeline = Pipeline(
        job.batch_size,
        num_threads=CORES,
        device_id=None,
        seed=job.seed,
    )
    with pipeline:
        encoded, label = fn.readers.file(
            files=files, labels=labels, shuffle_after_epoch=job.task is not Task.EVAL
        )
        pipeline.set_outputs(_images(job, encoded), label)
    pipeline.build()
    while True:
        images, classes = pipeline.run()
        yield np.asarray(images.as_tensor()), classes
