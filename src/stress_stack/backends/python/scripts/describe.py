"""Write the values that environment markers are judged by, as JSON, to the file given."""

import json
import os
import platform
import sys
from pathlib import Path


def main(path: str) -> None:
    markers = {
        "implementation_name": sys.implementation.name,
        "implementation_version": platform.python_version(),
        "os_name": os.name,
        "platform_machine": platform.machine(),
        "platform_python_implementation": platform.python_implementation(),
        "platform_system": platform.system(),
        "python_full_version": platform.python_version(),
        "python_version": ".".join(platform.python_version_tuple()[:2]),
        "sys_platform": sys.platform,
    }
    Path(path).write_text(json.dumps(markers))


if __name__ == "__main__":
    main(*sys.argv[1:])
