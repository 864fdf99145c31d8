"""The command line."""

import argparse
import math
import os
from collections.abc import Callable
from pathlib import Path

from benchmarks import datasets
from benchmarks.rows import ROWS

ROW_NAMES = list(dict.fromkeys(row.name for row in ROWS))
PEER_NAMES = list(dict.fromkeys(peer.peer for row in ROWS for peer in row.workload.peers))


def _photos(folder: str) -> list[Path]:
    if not Path(folder).is_dir():
        raise argparse.ArgumentTypeError(f"{folder} is not a folder")
    files = datasets.find_photos(Path(folder))
    if not files:
        raise argparse.ArgumentTypeError(f"{folder} holds no .jpg or .jpeg files")
    return files


def _output(file: str) -> Path:
    if not Path(file).parent.is_dir() or Path(file).is_dir():
        raise argparse.ArgumentTypeError(f"{file} is not a file in a folder that exists")
    return Path(file)


def _positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < kind(text) < math.inf:
            raise argparse.ArgumentTypeError(f"{text} is not above 0")
        return kind(text)

    return number


def parse(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench", description="Measures Feedline beside other data loaders."
    )
    add = parser.add_argument
    add(
        "photos",
        metavar="FOLDER",
        nargs="?",
        type=_photos,
        default=os.environ.get("FEEDLINE_PHOTOS") or None,
        help=f"JPEG photos, flat or in class folders; up to {datasets.MOST_PHOTOS} are used"
        " (default: $FEEDLINE_PHOTOS)",
    )
    add("--large", metavar="FOLDER", type=_photos, help="photos of several megapixels")
    for flag, names in (("rows", ROW_NAMES), ("peers", PEER_NAMES)):
        add(
            f"--{flag}",
            metavar="NAME",
            nargs="+" if flag == "rows" else "*",
            choices=names,
            default=names,
            help=f"any of: {' '.join(names)} (default: all)",
        )
    add(
        "--rounds",
        metavar="N",
        type=_positive(int),
        default=3,
        help="turns each (default: 3)",
    )
    add(
        "--seconds",
        metavar="S",
        type=_positive(float),
        default=1.5,
        help="length of a timed window (default: 1.5)",
    )
    add("--json", metavar="FILE", type=_output, help="write every figure here")
    add("--chart", metavar="FILE.svg", type=_output, help="draw the ratios here")
    return parser.parse_args(arguments)
