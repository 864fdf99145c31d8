"""The limit for a protocol on one connection: bare bytes, received into one reused buffer."""

import socket
import sys
import threading

import numpy as np

from benchmarks.contenders import serving
from benchmarks.job import CROP, Batches, Job


def batches(job: Job) -> Batches:
    host, _, port = job.server.rpartition(":")
    batch = np.empty((job.batch_size, 3, CROP, CROP), np.uint8)
    with socket.create_connection((host, int(port))) as connection:
        while connection.recv_into(batch.data.cast("B"), 0, socket.MSG_WAITALL) == batch.nbytes:
            yield batch, None
    raise ConnectionError("the server stopped in the middle of a batch")


def _send(listener: socket.socket, payload: memoryview) -> None:
    connection, _ = listener.accept()
    while True:
        connection.sendall(payload)


if __name__ == "__main__":
    ready = np.load(Job.from_json(sys.argv[1]).path).data.cast("B")
    server = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=_send, args=(server, ready), daemon=True).start()
    serving.announce(f"127.0.0.1:{server.getsockname()[1]}")
