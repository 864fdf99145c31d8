"""Arrow Flight: one long DoGet of record batches in memory, sent with no Python in the loop."""

# mypy: disable-error-code="import-not-found, import-untyped"
# mypy: allow-subclassing-any

import sys
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import flight

from benchmarks.checks import epochs
from benchmarks.contenders import serving
from benchmarks.job import CROP, Batch, Batches, Job


def _view(chunk: Any) -> Batch:
    values = chunk.data.column(0).flatten().to_numpy(zero_copy_only=True)
    return values.reshape(-1, 3, CROP, CROP), None


def batches(job: Job) -> Batches:
    with flight.connect(job.server) as client:
        yield from epochs(
            lambda: map(_view, client.do_get(flight.Ticket(b""))),
            job.samples * job.repeats,
        )


class _Server(flight.FlightServerBase):
    def __init__(self, job: Job) -> None:
        super().__init__("grpc://127.0.0.1:0")
        ready = np.load(job.path).reshape(job.samples // job.batch_size, -1)
        columns = [pa.FixedSizeListArray.from_arrays(each, 3 * CROP * CROP) for each in ready]
        self._table = pa.table({"image": pa.chunked_array(columns * job.repeats)})

    def do_get(self, _context: Any, _ticket: Any) -> Any:
        return flight.RecordBatchStream(self._table)


if __name__ == "__main__":
    server = _Server(Job.from_json(sys.argv[1]))
    serving.announce(f"grpc://127.0.0.1:{server.port}")
