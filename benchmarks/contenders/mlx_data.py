"""mlx-data: its own image ops, with whole batches prefetched by a thread for each core."""

# mypy: disable-error-code="import-not-found, import-untyped"

import mlx.data

from benchmarks.contenders.normalising import GAIN, OFFSET
from benchmarks.job import CORES, CROP, EVAL_RESIZE, Batches, Job, Task


def batches(job: Job) -> Batches:
    samples = mlx.data.buffer_from_vector(
        [
            {"image": file.encode(), "label": label}
            for file, label in zip(*job.photos(), strict=True)
        ]
    )
    if job.task is Task.EVAL:
        stream = samples.to_stream().repeat(-1).load_image("image")
        stream = stream.image_resize_smallest_side("image", EVAL_RESIZE)
        stream = stream.image_center_crop("image", CROP, CROP)
    else:
        stream = samples.shuffle().to_stream().repeat(-1).load_image("image")
        stream = stream.image_random_area_crop("image", job.scale, job.ratio)
        stream = stream.image_resize("image", CROP, CROP).image_random_h_flip("image", job.flip)
    if job.task is Task.TRAIN_FLOAT:
        # There is no op for this, and NumPy releases the GIL.
        stream = stream.key_transform("image", lambda image: image * GAIN - OFFSET)
    for batch in stream.batch(job.batch_size).prefetch(2 * CORES, CORES):
        yield batch["image"], batch["label"]
