"""Kiln, in this process. bridge.cpp is the other end, and holds one program at a time."""

import ctypes
import json
from typing import Any

from kit import ROOT, Record

_library = ctypes.CDLL(str(ROOT / "lib" / "libkiln_bridge.so"))
_library.kiln_bridge.argtypes = [ctypes.c_char_p]
_library.kiln_bridge.restype = ctypes.c_char_p


def ask(action: str, **fields: Any) -> Record:
    """Raises RuntimeError with Kiln's message if the action fails."""
    request = json.dumps({"action": action, **fields}).encode()
    reply: Record = json.loads(_library.kiln_bridge(request))
    if "error" in reply:
        raise RuntimeError(reply["error"])
    return reply
