"""A slow, long link as a TCP proxy on loopback: `delay_proxy.py PORT SECONDS BYTES_PER_S`.

It prints its own port, and ends when its standard input does. It holds as many bytes as it is sent,
so it models a long link whose TCP windows are large enough.
"""

import contextlib
import queue
import socket
import sys
import threading
import time


def _forward(source: socket.socket, sink: socket.socket, delay: float, rate: float) -> None:
    chunks: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def deliver() -> None:
        with contextlib.suppress(OSError):
            while (chunk := chunks.get())[1]:
                if (early := chunk[0] - time.monotonic()) > 0:
                    time.sleep(early)
                sink.sendall(chunk[1])
            sink.shutdown(socket.SHUT_WR)

    threading.Thread(target=deliver, daemon=True).start()
    sent = 0.0
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 20):
            sent = max(sent, time.monotonic()) + len(data) / rate
            chunks.put((sent + delay, data))
    chunks.put((0, b""))


def _serve(listener: socket.socket, port: int, delay: float, rate: float) -> None:
    while True:
        near, far = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
        for source, sink in ((near, far), (far, near)):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=_forward, args=(source, sink, delay, rate), daemon=True).start()


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0)) as server:
        print(server.getsockname()[1], flush=True)
        arguments = server, int(sys.argv[1]), float(sys.argv[2]), float(sys.argv[3])
        threading.Thread(target=_serve, args=arguments, daemon=True).start()
        sys.stdin.read()
