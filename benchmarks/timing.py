"""Times a stream of batches from inside the trainer."""

import dataclasses
import os
import time
from collections.abc import Iterator

from benchmarks.job import CORES
from benchmarks.usage import ProcessTree


@dataclasses.dataclass(frozen=True)
class Window:
    samples: int
    seconds: float
    trainer_cpu_seconds: float
    server_cpu_seconds: float


class Stopwatch:
    """Takes batches from `counts`, which yields the size of each, as fast as they come."""

    def __init__(self, counts: Iterator[int], server_pids: list[int]) -> None:
        self._counts = counts
        self._trainer = ProcessTree(os.getpid())
        self._server = ProcessTree(*server_pids)

    def time_samples(self, samples: int) -> Window:
        """Times the next `samples` samples, and all that it takes to get the first of them."""
        start = self._read()
        seen = 0
        while seen < samples:
            seen += next(self._counts)
        return self._since(start, seen)

    def time_steady(self, lead_in: float, seconds: float) -> Window:
        """Times a window that follows a lead-in, which uses up whatever was prefetched."""
        self._consume(lead_in)
        start = self._read()
        return self._since(start, self._consume(seconds))

    def _consume(self, seconds: float) -> int:
        # Workers that each make whole batches deliver in bursts, so stop only between bursts.
        deadline = time.perf_counter() + seconds
        samples = batches = 0
        while batches % CORES or time.perf_counter() < deadline:
            samples += next(self._counts)
            batches += 1
        return samples

    def _read(self) -> tuple[float, float, float]:
        return (
            time.perf_counter(),
            self._trainer.cpu_seconds(),
            self._server.cpu_seconds(),
        )

    def _since(self, start: tuple[float, float, float], samples: int) -> Window:
        return Window(
            samples,
            *(now - then for now, then in zip(self._read(), start, strict=True)),
        )
