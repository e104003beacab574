"""A time zone as Go can read it: it takes a POSIX `TZ` such as `FAR-12:45` for UTC."""

from __future__ import annotations

import re
import struct
from pathlib import Path


def readable_zone(zone: str, scratch: Path) -> str:
    fixed = re.fullmatch(r"([A-Za-z]{3,})([-+]?)(\d+)(?::(\d+))?", zone)
    if fixed is None:
        return zone
    name, sign, hours, minutes = fixed.groups("0")
    # POSIX counts westwards.
    east = (int(hours) * 3600 + int(minutes) * 60) * (1 if sign == "-" else -1)
    header = b"TZif" + bytes(16) + struct.pack(">6l", 0, 0, 0, 0, 1, len(name) + 1)
    path = scratch / "zone"
    path.write_bytes(header + struct.pack(">lBB", east, 0, 0) + name.encode() + b"\0")
    return str(path)
