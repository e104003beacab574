"""The recipes for Python, and the sandbox in which a project is locked.

A recipe is the same for every commit that has the same dependencies.
"""

import json
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import metadata, resources
from typing import TYPE_CHECKING

from stress_stack.backends.build_tool import SCRIPTS, LockContext, ToolRun
from stress_stack.backends.python.toolchain import OLDEST_MINOR
from stress_stack.backends.recipes import APT, line_list
from stress_stack.domain.errors import BuildError
from stress_stack.domain.files import Files
from stress_stack.sandbox.process import DOWNLOADS, ENVIRONMENT, OUTPUTS, PROJECT
from stress_stack.store.trees import Tree

if TYPE_CHECKING:
    from packaging.requirements import Requirement

PYTHON = f"{ENVIRONMENT}/bin/python"
LOCK = "requirements.lock"
_IMAGE_MARK = "/usr/local/share/stress-stack-image"
UV_SETTINGS = f"""\
export UV_NO_CONFIG=1 UV_NO_PROGRESS=1 UV_PYTHON_DOWNLOADS=never UV_LINK_MODE=copy NO_COLOR=1
if [ -d {DOWNLOADS} ]; then export UV_CACHE_DIR={DOWNLOADS}/uv; else export UV_NO_CACHE=1; fi
# uv doesn't read pip's settings.
if [ -n "${{PIP_INDEX_URL:-}}" ] && [ -z "${{UV_DEFAULT_INDEX:-}}${{UV_INDEX_URL:-}}" ]; then
    export UV_DEFAULT_INDEX="$PIP_INDEX_URL"
fi
if [ -n "${{PIP_EXTRA_INDEX_URL:-}}" ] && [ -z "${{UV_INDEX:-}}${{UV_EXTRA_INDEX_URL:-}}" ]; then
    export UV_INDEX="$PIP_EXTRA_INDEX_URL"
fi
if [ -n "${{PIP_TRUSTED_HOST:-}}" ]; then
    export UV_INSECURE_HOST="${{UV_INSECURE_HOST:-$PIP_TRUSTED_HOST}}"
fi
"""
_INSTALL = """\
#!/bin/sh
set -eu
cd "$(dirname "$0")"
{settings}
base=$(python3 -c 'import os, sys; print(os.path.realpath(sys.executable))')
uv venv --quiet --no-project --allow-existing --python "$base" {environment}
install() {{
    uv pip install --python {python} --no-deps --require-hashes "$@"
}}
for pins in sources/*.build.lock; do
    if [ -f "$pins" ]; then install -r "${{pins%.build.lock}}.lock" --build-constraints "$pins"; fi
done
if [ -s {lock} ]; then install -r {lock}; fi
"""
_FINISH_INSTALL = f"""\
if [ -f {_IMAGE_MARK} ]; then
    {PYTHON} -B purge.py modules.txt --with-base
    # The official images have no bytecode for the standard library, so each run would compile it.
    stdlib=$({PYTHON} -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')
    {PYTHON} -m compileall -qq -j 0 -x '/(tests?|idlelib|site-packages)/' \\
        --invalidation-mode unchecked-hash "$stdlib" || true
else
    {PYTHON} -B purge.py modules.txt
fi
site=$({PYTHON} -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
echo 'import site; site.addsitedir("{PROJECT}/site")' > "$site/zz-project.pth"
# Some packages ship files that aren't meant to compile, such as templates.
{PYTHON} -m compileall -qq -f -j 0 --invalidation-mode unchecked-hash "$site" || true
"""
_TOOLS = f"""\
#!/bin/sh
set -eu
index=${{UV_DEFAULT_INDEX:-${{UV_INDEX_URL:-}}}}
if [ -n "$index" ]; then export PIP_INDEX_URL="${{PIP_INDEX_URL:-$index}}"; fi
if [ -n "${{SSL_CERT_FILE:-}}" ]; then export PIP_CERT="${{PIP_CERT:-$SSL_CERT_FILE}}"; fi
work=$(mktemp -d)
python3 -m pip install --quiet --no-cache-dir --disable-pip-version-check --only-binary :all: \\
    --target "$work" uv==@UV@
mkdir -p /usr/local/bin /usr/local/share
cp "$work/bin/uv" /usr/local/bin/uv
rm -rf "$work"
touch {_IMAGE_MARK}
"""
_COMPILERS = """\
if ! command -v c++ > /dev/null; then required="$required g++ make"; fi
headers=$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')
if [ ! -f "$headers/Python.h" ]; then required="$required python3-dev"; fi
"""


@dataclass(frozen=True)
class SystemNeeds:
    """Debian packages for an image."""

    required: tuple[str, ...] = ()
    wanted: tuple[str, ...] = ()
    compilers: bool = False


@dataclass(frozen=True)
class LockSandbox:
    """Runs the back end's scripts while a project is locked."""

    context: LockContext
    system: SystemNeeds

    def tree(self, files: Files) -> Tree:
        return self.context.tree(files)

    def run(
        self,
        description: str,
        argv: Sequence[str],
        tree: Tree,
        *,
        locks: Files | None = None,
        compilers: bool = False,
        installs: bool = False,
        variables: Mapping[str, str] | None = None,
    ) -> ToolRun:
        """Run in an environment with only the packages of `locks`, and the scripts mounted."""
        recipe = _working_recipe(locks or {}, replace(self.system, compilers=compilers))
        names = ("describe.py", "resolve.py", "build_wheel.py")
        scripts = {name: _script(name) for name in names}
        return self.context.run_tool(
            description, argv, tree, recipe, scripts=scripts, installs=installs, variables=variables
        )

    @cached_property
    def markers(self) -> dict[str, str]:
        """The values of environment markers. An image may have any Python, so it is asked."""
        argv = (PYTHON, f"{SCRIPTS}/describe.py", f"{OUTPUTS}/markers.json")
        run = self.run("ask Python for its version", argv, self.tree({}))
        markers: dict[str, str] = json.loads(run.outputs["markers.json"]) if run.ok else {}
        if not markers or int(markers["python_version"][2:]) < OLDEST_MINOR:
            raise BuildError(
                f"The toolchain has no working Python 3.{OLDEST_MINOR} or later. "
                f"{error_line(run.log)}",
                "Set stages.deps.toolchain or stages.container.base_image.",
            )
        return markers

    @property
    def minor(self) -> int:
        return int(self.markers["python_version"][2:])

    def applies(self, requirement: "Requirement", extra: str = "") -> bool:
        # No lock should depend on the kernel of the machine that made it.
        values = {"platform_release": "0", "platform_version": "0", **self.markers, "extra": extra}
        try:
            return requirement.marker is None or requirement.marker.evaluate(values)
        except (ValueError, KeyError):
            return False


def shipped_recipe(locks: Files, system: SystemNeeds, modules: Iterable[str]) -> dict[str, bytes]:
    """`modules` are the project's own. The environment must hold no copy of them."""
    files = _working_recipe(locks, system)
    return files | {
        "install.sh": files["install.sh"] + _FINISH_INSTALL.encode(),
        "purge.py": _script("purge.py"),
        "modules.txt": line_list(sorted(modules)),
    }


def error_line(log: str) -> str:
    """The line of a log that most likely says what went wrong."""
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    errors = [line for line in lines if re.match(r"(?i)\S*(error|exception)\b", line)]
    return (errors or lines or [""])[-1][:300]


def _script(name: str) -> bytes:
    return (resources.files("stress_stack.backends.python.scripts") / name).read_bytes()


def _working_recipe(locks: Files, system: SystemNeeds) -> dict[str, bytes]:
    """The recipe of an environment that is used once or twice, to resolve or to build in."""
    install = _INSTALL.format(
        settings=UV_SETTINGS, environment=ENVIRONMENT, python=PYTHON, lock=LOCK
    )
    return {**locks, "tools.sh": _tools(system).encode(), "install.sh": install.encode()}


def _tools(system: SystemNeeds) -> str:
    text = _TOOLS.replace("@UV@", metadata.version("uv"))
    if system == SystemNeeds():
        return text
    text += f"required={shlex.quote(' '.join(sorted(system.required)))}\n"
    text += f"wanted={shlex.quote(' '.join(sorted(system.wanted)))}\n"
    return text + (_COMPILERS if system.compilers else "") + APT
