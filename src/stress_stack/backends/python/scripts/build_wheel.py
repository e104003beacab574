"""Call the project's build backend, in the project's folder.

Usage: build_wheel.py (requires | wheel) OUTPUTS BACKEND [BACKEND_PATH]...

`requires` lists what the backend wants beside the declared build requirements, in
OUTPUTS/requires. `wheel` unpacks the project's wheel into OUTPUTS/wheel.
"""

from __future__ import annotations

import importlib
import os
import sys
import sysconfig
import tempfile
import zipfile
from functools import reduce
from pathlib import Path


def main(action: str, outputs: str, name: str, *backend_path: str) -> None:
    sys.path[:1] = [str(Path(folder).resolve()) for folder in backend_path]
    # Debugging information would name temporary folders, and make each build differ.
    os.environ["CFLAGS"] = os.environ["CXXFLAGS"] = f"{sysconfig.get_config_var('OPT')} -g0"
    os.environ["LDFLAGS"] = "-Wl,--build-id=none"
    module, _, attributes = name.partition(":")
    backend = reduce(getattr, filter(None, attributes.split(".")), importlib.import_module(module))
    if action == "requires":
        hook = getattr(backend, "get_requires_for_build_wheel", list)
        Path(outputs, "requires").write_text("\n".join(hook()), encoding="utf-8")
        return
    folder = tempfile.mkdtemp()
    with zipfile.ZipFile(Path(folder, backend.build_wheel(folder))) as wheel:
        wheel.extractall(Path(outputs, "wheel"))


if __name__ == "__main__":
    main(*sys.argv[1:])
