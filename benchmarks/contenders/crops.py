"""RandomResizedCrop's choice of a box, for peers that need it before they decode."""

import math
import random

from benchmarks.job import Job


def random_box(job: Job, width: int, height: int) -> tuple[int, int, int, int]:
    """Left, top, width and height."""
    for _ in range(10):
        area = width * height * random.uniform(*job.scale)
        aspect = math.exp(random.uniform(*map(math.log, job.ratio)))
        across, down = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
        if 0 < across <= width and 0 < down <= height:
            return (
                random.randint(0, width - across),
                random.randint(0, height - down),
                across,
                down,
            )
    across = min(width, round(height * job.ratio[1]))
    down = min(height, round(width / job.ratio[0]))
    return (width - across) // 2, (height - down) // 2, across, down
