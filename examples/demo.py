"""Starts a Feedline server and trains on what it streams.

With no argument, a small NumPy network learns Fashion-MNIST. With a folder, its photos are streamed
through the usual training augmentations.
"""

import contextlib
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import feedline
from feedline import ops

FASHION_MNIST = "/usr/share/datasets/fashion-mnist"  # From Debian's dataset-fashion-mnist.
EPOCHS = 5


@contextlib.contextmanager
def serve(name: str, path: str) -> Iterator[str]:
    """Runs `feedline serve` on a free port, and gives its address."""
    command = [str(Path(sys.executable).with_name("feedline")), "serve", "--json", f"{name}={path}"]
    command += ["--listen", "127.0.0.1:0", "--metrics", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        assert server.stdout is not None
        try:
            if not (line := server.stdout.readline()):
                sys.exit(server.wait())  # It has said why.
            yield json.loads(line)["listen"]
        finally:
            server.terminate()


def with_progress(loader: feedline.Loader) -> Iterator[dict[str, Any]]:
    """One epoch, with a bar on a terminal, and then its rate."""
    epoch, steps, samples = loader.epoch, len(loader), loader.info.num_samples
    waited = loader.stats()["wait_seconds"]
    start = time.perf_counter()
    for step, batch in enumerate(loader, 1):
        yield batch
        if sys.stdout.isatty():
            print(f"\repoch {epoch} [{'#' * (30 * step // steps):30}] {step}/{steps}", end="")
    seconds = time.perf_counter() - start
    waited = loader.stats()["wait_seconds"] - waited
    print(
        "\r\033[K" * sys.stdout.isatty() + f"epoch {epoch}: {samples / seconds:,.0f} samples/s, "
        f"waiting for data {waited / seconds:.0%} of the time"
    )


class Network:
    """One hidden layer, trained by gradient descent on the cross-entropy."""

    def __init__(self, inputs: int, hidden: int, classes: int) -> None:
        rng = np.random.default_rng(0)
        self.first = rng.normal(0, inputs**-0.5, (inputs, hidden)).astype(np.float32)
        self.bias = np.zeros(hidden, np.float32)
        self.second = rng.normal(0, hidden**-0.5, (hidden, classes)).astype(np.float32)

    def forward(self, images: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        hidden = np.maximum(images.reshape(len(images), -1) @ self.first + self.bias, 0)
        return hidden, hidden @ self.second

    def learn(self, images: NDArray[Any], labels: NDArray[Any], rate: float) -> None:
        hidden, logits = self.forward(images)
        error = np.exp(logits - logits.max(axis=1, keepdims=True))
        error /= error.sum(axis=1, keepdims=True)
        error[np.arange(len(labels)), labels] -= 1
        error *= rate / len(labels)
        hidden_error = (error @ self.second.T) * (hidden > 0)
        self.second -= hidden.T @ error
        self.first -= images.reshape(len(images), -1).T @ hidden_error
        self.bias -= hidden_error.sum(axis=0)


def train_fashion_mnist() -> None:
    prepare = {"image": [ops.ToDtype("float32", scale=True), ops.Normalize([0.286], [0.353])]}
    network = Network(28 * 28, 128, 10)
    with (
        serve("fashion", FASHION_MNIST) as server,
        feedline.Loader("fashion/train", 128, server=server, ops=prepare, shuffle=True) as train,
        feedline.Loader("fashion/t10k", 1000, server=server, ops=prepare) as test,
    ):
        for epoch in range(EPOCHS):
            for batch in with_progress(train):
                network.learn(batch["image"], batch["label"], rate=0.2 * (1 - epoch / EPOCHS))
        right = sum((network.forward(b["image"])[1].argmax(1) == b["label"]).sum() for b in test)
        print(f"test accuracy: {right / test.info.num_samples:.1%}")


def stream_photos(folder: str) -> None:
    augment = {"image": [ops.RandomResizedCrop(224), ops.RandomHorizontalFlip()]}
    with (
        serve("photos", folder) as server,
        feedline.Loader("photos", 64, server=server, ops=augment, shuffle=True) as loader,
    ):
        print(f"{loader.info.num_samples} photos in {len(loader.info.classes)} classes")
        for _ in range(3):
            for _ in with_progress(loader):
                pass
        image = loader.batch_at(epoch=0, step=0)["image"]
        print(f"a batch's images: {image.dtype} {list(image.shape)}")


if __name__ == "__main__":
    if len(sys.argv) > 2:
        sys.exit("usage: ./dev demo [FOLDER]")
    try:
        stream_photos(sys.argv[1]) if len(sys.argv) == 2 else train_fashion_mnist()
    except feedline.Error as error:
        sys.exit(f"{type(error).__name__}: {error}")
