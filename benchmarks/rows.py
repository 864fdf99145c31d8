"""The workloads that are measured, and the rows of the report that judge them."""

import dataclasses
import enum

from benchmarks import roster
from benchmarks.job import Task
from benchmarks.roster import Contender


class Source(enum.StrEnum):
    PHOTOS = "photos"
    LARGE = "large"
    FASHION = "fashion"
    READY = "ready"


@dataclasses.dataclass(frozen=True)
class Workload:
    """Work whose contenders take turns. Rows that share a workload share its peers' figures."""

    name: str
    title: str
    task: Task
    source: Source
    peers: tuple[Contender, ...]
    batch_size: int = 64
    jobs: int = 1
    patience: float = 1  # stretches the lead-in and the window where batches are far apart


@dataclasses.dataclass(frozen=True)
class Row:
    name: str
    title: str
    workload: Workload
    feedline: Contender
    target: float
    same_pixels: bool = True  # whether the bar comes from the peers that antialias, or the others
    only: tuple[Contender, ...] = ()  # the peers that the target names, if it names any


_DECODERS = (
    roster.TORCH,
    roster.TF_DATA,
    roster.DALI,
    roster.SPDL,
    roster.SPDL_FFMPEG,
    roster.FFCV,
    roster.MLX,
)

TRAIN = Workload(
    "train",
    "Train, uint8",
    Task.TRAIN,
    Source.PHOTOS,
    (
        *_DECODERS,
        roster.TORCH_PILLOW,
        roster.TF_SERVICE,
        roster.TF_DATA_ALIASED,
        roster.TF_SERVICE_ALIASED,
    ),
)
FLOAT = Workload("float32", "Train, normalised float32", Task.TRAIN_FLOAT, Source.PHOTOS, _DECODERS)
EVAL = Workload("eval", "Eval, uint8", Task.EVAL, Source.PHOTOS, _DECODERS)
LARGE = Workload(
    "large",
    "Train on large photos",
    Task.TRAIN,
    Source.LARGE,
    (*_DECODERS, roster.TORCH_PILLOW),
    batch_size=16,
    patience=2,
)
FASHION = Workload(
    "fashion-mnist",
    "Fashion-MNIST, shuffled",
    Task.FASHION,
    Source.FASHION,
    (
        roster.TORCH,
        roster.TORCH_BULK,
        roster.TF_DATA,
        roster.TF_DATA_BULK,
        roster.TF_SERVICE_BULK,
    ),
    batch_size=256,
    patience=0.5,
)
READY = Workload(
    "wire",
    "Ready 9.6 MB batches",
    Task.READY,
    Source.READY,
    (roster.FLIGHT, roster.TF_SERVICE, roster.RAW_TCP),
)
FOUR_JOBS = Workload(
    "four-jobs",
    "Four train jobs",
    Task.TRAIN,
    Source.PHOTOS,
    (roster.TORCH,),
    jobs=4,
    patience=2,
)

_UNCACHED = roster.FEEDLINE_UNCACHED

ROWS = (
    Row(
        "first-pass",
        "Train, a fresh server's first pass",
        TRAIN,
        roster.FEEDLINE_FIRST,
        2,
    ),
    Row("uncached", "Train, third pass on, no cache", TRAIN, _UNCACHED, 3),
    Row("cached", "Train, third pass on, defaults", TRAIN, roster.FEEDLINE, 8),
    Row("aliased", "Train, no cache, peer not antialiasing", TRAIN, _UNCACHED, 2, False),
    Row("float32", "Train, normalised float32, no cache", FLOAT, _UNCACHED, 3),
    Row("eval", "Eval, no cache", EVAL, _UNCACHED, 2),
    Row("large", "Train on large photos, no cache", LARGE, _UNCACHED, 2),
    Row("fashion-mnist", "Fashion-MNIST, shuffled", FASHION, roster.FEEDLINE, 4),
    Row(
        "fashion-mnist",
        "Fashion-MNIST, peer going row by row",
        FASHION,
        roster.FEEDLINE,
        4,
        only=(roster.TORCH, roster.TF_DATA),
    ),
    Row("wire", "Ready 9.6 MB batches", READY, roster.FEEDLINE, 1, only=(roster.FLIGHT,)),
    Row(
        "wire",
        "Ready 9.6 MB batches",
        READY,
        roster.FEEDLINE,
        2,
        only=(roster.TF_SERVICE,),
    ),
    Row("four-jobs", "Four train jobs together, defaults", FOUR_JOBS, roster.FEEDLINE, 8),
)


def contenders_for(rows: list[Row], peers: list[str]) -> list[Contender]:
    """Those that `rows`, which share a workload, need: Feedline's settings, then the peers."""
    skip_aliased = all(row.same_pixels for row in rows)
    chosen = [
        peer
        for peer in rows[0].workload.peers
        if peer.peer in peers and not (skip_aliased and peer.variant == "aliased")
    ]
    return [*dict.fromkeys(row.feedline for row in rows), *chosen]
