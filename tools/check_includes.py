"""Checks that includes point one way. Takes C++ files, relative to the project's root."""

import re
import sys
from pathlib import Path

# A folder of the core may use itself and those before it.
CORE = ["runtime", "tensor", "spec", "sampling", "storage", "sources", "image", "ops", "loader"]
_LAYERS = [f"core/{name}" for name in CORE]
# All that a trainer loads: no codec and no reader.
_LIGHT = _LAYERS[: CORE.index("sampling") + 1]

ALLOWED = {
    **{layer: _LAYERS[: i + 1] for i, layer in enumerate(_LAYERS)},
    "proto": [*_LIGHT, "proto"],
    "client": [*_LIGHT, "proto", "client"],
    "python": [*_LIGHT, "proto", "client", "python"],
    "server": [*_LAYERS, "proto", "server"],
    "cli": [*_LAYERS, "proto", "client", "server", "cli"],
}
# These may include anything, and nothing includes them.
FREE = ["tests", "benchmarks", "examples"]
_NOT_IN_CORE = ("grpc", "google/protobuf", "prometheus")
_INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def _folder(path: str) -> str:
    parts = path.split("/")
    return "/".join(parts[:2]) if parts[0] == "core" else parts[0]


def violations(path: str, text: str) -> list[str]:
    folder = _folder(path)
    if folder in FREE:
        return []
    if folder not in ALLOWED:
        return [f"{path}: {folder} has no place in tools/check_includes.py"]
    found = []
    for header in _INCLUDE.findall(text):
        ours = _folder(header) in (*ALLOWED, *FREE, "..")
        if (ours and _folder(header) not in ALLOWED[folder]) or (
            folder in _LAYERS and header.startswith(_NOT_IN_CORE)
        ):
            found.append(f"{path}: {folder} may not include {header}")
    return found


if __name__ == "__main__":
    faults = [fault for path in sys.argv[1:] for fault in violations(path, Path(path).read_text())]
    sys.exit("\n".join(faults) or None)
