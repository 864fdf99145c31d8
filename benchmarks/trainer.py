"""The trainer process: `python -m benchmarks.trainer MODULE JOB [SERVER_PID]`.

It runs in the contender's environment, reads one JSON command a line from standard input and
answers each with one line. It ends when standard input does.
"""

import contextlib
import dataclasses
import importlib
import json
import os
import select
import sys
from typing import Any

import numpy as np

from benchmarks.checks import BatchChecker
from benchmarks.job import CORES, Job
from benchmarks.timing import Stopwatch


class Trainer:
    def __init__(self, module: str, job: Job, server_pids: list[int]) -> None:
        self._module = importlib.import_module(f"benchmarks.contenders.{module}")
        self._job = job
        self._server_pids = server_pids
        # `batches` is a generator: the loader is constructed when the first batch is asked for.
        self._counts = map(BatchChecker(job).count, self._module.batches(job))

    def probe(self, path: str, samples: int, output: str) -> None:
        """Saves one sample of the job's pipeline, run on the probe picture."""
        job = dataclasses.replace(
            self._job, path=path, samples=samples, batch_size=samples, probe=True
        )
        with contextlib.closing(self._module.batches(job)) as batches:
            batch = next(batches)
            BatchChecker(job).count(batch)
            np.save(output, np.asarray(batch[0][0]))

    def warm_up(self, samples: int) -> None:
        seen = sum(next(self._counts) for _ in range(CORES))
        while seen < samples:
            seen += next(self._counts)

    def first_pass(self) -> dict[str, Any]:
        window = Stopwatch(self._counts, self._server_pids).time_samples(self._job.samples)
        next(self._counts)  # Ends the epoch, which checks its count.
        return dataclasses.asdict(window)

    def steady(self, lead_in: float, seconds: float) -> dict[str, Any]:
        stopwatch = Stopwatch(self._counts, self._server_pids)
        return dataclasses.asdict(stopwatch.time_steady(lead_in, seconds))

    def keep_loading(self) -> None:
        """Keeps up the load until the next command, while other jobs finish their windows."""
        while not select.select([sys.stdin], [], [], 0)[0]:
            next(self._counts)

    def rest(self) -> None:
        pass


def main() -> None:
    # Some peers print to standard output, so the answers get a descriptor of their own.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    module, job, *server_pids = sys.argv[1:]
    trainer = Trainer(module, Job.from_json(job), [int(pid) for pid in server_pids])
    try:
        for line in sys.stdin:
            command, arguments = json.loads(line)
            print(
                json.dumps(getattr(trainer, command)(**arguments)),
                file=answers,
                flush=True,
            )
            if command == "steady":
                trainer.keep_loading()
    except Exception as error:
        print(
            json.dumps({"error": f"{type(error).__name__}: {error}"}),
            file=answers,
            flush=True,
        )
        raise


if __name__ == "__main__":
    main()
