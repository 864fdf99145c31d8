"""tf.data service: the pipelines of tf_data.py, run by a dispatcher and a worker in one process.

Compression is off. Both servers listen on every interface and have no setting for that, so the
harness runs this contender in a network namespace of its own.
"""

# mypy: disable-error-code="import-not-found, import-untyped"

import fcntl
import socket
import struct

import tensorflow as tf

from benchmarks.contenders import serving, tf_data
from benchmarks.job import Batches, Job, Task

service = tf.data.experimental.service


def batches(job: Job) -> Batches:
    made = tf_data.dataset(job).prefetch(tf.data.AUTOTUNE)
    remote = made.apply(
        service.distribute(service.ShardingPolicy.OFF, job.server, compression=None)
    )
    for element in remote.prefetch(tf.data.AUTOTUNE):
        yield (element, None) if job.task is Task.READY else element


def _raise_loopback() -> None:
    set_flags, up = 0x8914, 0x1  # SIOCSIFFLAGS, IFF_UP
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))


if __name__ == "__main__":
    _raise_loopback()
    dispatcher = service.DispatchServer()
    address = f"127.0.0.1:{dispatcher.target.rpartition(':')[2]}"
    worker = service.WorkerServer(service.WorkerConfig(address, worker_address="127.0.0.1:%port%"))
    serving.announce(f"grpc://{address}")
