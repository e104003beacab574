"""A recipe's programs: pinned packages from conda-forge, at the same place on both back ends.

bubblewrap installs them once for the machine, and mounts them. An image installs them itself.
"""

import shlex
from collections.abc import Sequence
from importlib.metadata import version

from stress_stack.domain.text import decode
from stress_stack.sandbox.conda_forge import MIRROR_VARIABLE, package_name
from stress_stack.sandbox.process import ENVIRONMENT, PROGRAMS
from stress_stack.store.trees import Tree

_LOCK = "programs.lock"
_INTO_IMAGE = f"""\
if ! python3 -c 'import ensurepip' 2> /dev/null; then
    apt-get update -qq && apt-get install -y -qq --no-install-recommends python3-venv
fi
python3 -m venv /tmp/rattler
/tmp/rattler/bin/pip install --quiet --no-cache-dir --only-binary :all: 'py-rattler<=@VERSION@'
/tmp/rattler/bin/python - <<'END'
import asyncio, glob, json, os, rattler

async def install():
    mirror = os.environ.get("{MIRROR_VARIABLE}", "").rstrip("/")
    channel = mirror + "/conda-forge" if mirror else "conda-forge"
    pins, system = open("{_LOCK}").read().split(), rattler.VirtualPackage.detect()
    records = await rattler.solve([channel], pins, virtual_packages=system)
    await rattler.install(records, "{PROGRAMS}", show_progress=False)

asyncio.run(install())
# A mirror's address in these may hold a password.
for path in glob.glob("{PROGRAMS}/conda-meta/*.json"):
    package = json.load(open(path))
    json.dump({{key: package[key] for key in ("name", "version", "files")}}, open(path, "w"))
END
"""
# The programs that were asked for come before the system's. Those that came along do not.
_ONTO_PATH = f"""\
python3 - @NAMES@ <<'END'
import glob, json, os, shutil, sys

os.makedirs("{ENVIRONMENT}/bin", exist_ok=True)
for record in sorted(glob.glob("{PROGRAMS}/conda-meta/*.json")):
    package = json.load(open(record))
    for folder, name in map(os.path.split, package["files"]):
        is_wanted = package["name"] in sys.argv or not shutil.which(name)
        if folder == "bin" and is_wanted and not name.startswith(("python", "pip")):
            if not os.path.lexists("{ENVIRONMENT}/bin/" + name):
                os.symlink("{PROGRAMS}/bin/" + name, "{ENVIRONMENT}/bin/" + name)
END
"""


def with_programs(recipe: Tree, specs: Sequence[str], pins: Sequence[str]) -> Tree:
    """The recipe, with the programs on PATH before its own `install.sh` starts."""
    if not specs:
        return recipe
    into_image = _INTO_IMAGE.replace("@VERSION@", version("py-rattler"))
    onto_path = _ONTO_PATH.replace("@NAMES@", shlex.join(sorted(map(package_name, specs))))
    return recipe.edit(
        {
            _LOCK: "".join(f"{pin}\n" for pin in pins).encode(),
            "tools.sh": b"(\n%s\n)\n%s" % (recipe["tools.sh"] + b"\n:", into_image.encode()),
            "install.sh": onto_path.encode() + recipe["install.sh"],
        }
    )


def programs_of(recipe: Tree) -> list[str]:
    return decode(recipe.get(_LOCK, b"")).split()
