"""What the peers' servers have in common."""

import json
import os
import sys
from typing import NoReturn


def announce(address: str) -> NoReturn:
    """Tells the harness where the server listens, then serves until standard input ends."""
    print(json.dumps({"listen": address}), flush=True)
    sys.stdin.read()
    os._exit(0)
