"""How much of its rate a stream keeps over 20 ms of round trip: `./dev bench --latency FOLDER`."""

import contextlib
import itertools
import math
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import feedline
from benchmarks import datasets
from benchmarks.process import Child
from feedline import ops

ROUND_TRIP = 0.020
LINKS = {"10 Gbit/s": 1.25e9, "unlimited": math.inf}  # Bytes a second.
WORK = [("photos", 64), ("photos", 8), ("fashion/train", 256)]
ROUNDS = 3
SECONDS = 1.5
# Otherwise the proxy's own page faults would slow the link that holds more bytes.
_STEADY_HEAP = ["env", "MALLOC_TRIM_THRESHOLD_=1000000000", "MALLOC_MMAP_THRESHOLD_=4000000"]


@contextlib.contextmanager
def _link(server: str, round_trip: float, rate: float) -> Iterator[str]:
    proxy = [sys.executable, "-m", "benchmarks.delay_proxy", server.rpartition(":")[2]]
    proxy += [str(round_trip / 2), str(rate)]
    with contextlib.closing(Child([*_STEADY_HEAP, *proxy])) as child:
        yield f"127.0.0.1:{child.receive()}"


def _rate(address: str, dataset: str, batch_size: int) -> float:
    train = [ops.RandomResizedCrop(224), ops.RandomHorizontalFlip()]
    steps = {"image": train} if dataset == "photos" else None
    with feedline.Loader(dataset, batch_size, server=address, ops=steps, shuffle=True) as loader:
        batches = itertools.chain.from_iterable(itertools.repeat(loader))
        for _ in ("lead-in", "timed"):
            samples, start = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - start) < SECONDS:
                samples += len(next(batches)["image"])
        return samples / elapsed


def main(photos: str) -> None:
    command = [str(Path(sys.executable).with_name("feedline")), "serve", "--json"]
    command += ["--listen", "127.0.0.1:0", "--metrics", "off", f"photos={Path(photos).resolve()}"]
    with contextlib.closing(Child([*command, f"fashion={datasets.FASHION_MNIST}"])) as server:
        address = server.receive()["listen"]
        _rate(address, *WORK[0])  # Fills the cache.
        for name, (dataset, batch_size) in itertools.product(LINKS, WORK):
            rates: dict[float, list[float]] = {0: [], ROUND_TRIP: []}
            for round_trip in list(rates) * ROUNDS:
                with _link(address, round_trip, LINKS[name]) as link:
                    rates[round_trip].append(_rate(link, dataset, batch_size))
            near, far = map(statistics.median, rates.values())
            print(
                f"{name}, {dataset}, batches of {batch_size}: {near:,.0f} samples/s with no delay, "
                f"{far:,.0f} with it: {far / near:.0%}"
            )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: ./dev bench --latency FOLDER")
    main(sys.argv[1])
