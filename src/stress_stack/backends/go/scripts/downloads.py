"""Where `go` keeps what it fetches and compiles while it has the network."""

from __future__ import annotations

import tempfile
from pathlib import Path

from stress_stack.backends.go.runner.toolchain import without_telemetry

_DOWNLOADS = Path("/downloads")


def download_variables() -> dict[str, str]:
    scratch = Path(tempfile.mkdtemp())
    kept = _DOWNLOADS if _DOWNLOADS.is_dir() else scratch
    return {
        **without_telemetry(scratch),
        "GOMODCACHE": str(kept / "go-modules"),
        "GOCACHE": str(kept / "go-build"),
        "GOPATH": str(kept / "go-path"),
        "GO111MODULE": "on",
        "GOENV": "off",
        "GOTOOLCHAIN": "local",
    }
