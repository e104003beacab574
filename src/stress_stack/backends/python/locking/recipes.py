"""The files of a recipe: the same for every commit that has the same dependencies."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import metadata, resources

from stress_stack.backends.recipes import APT
from stress_stack.domain.files import Files
from stress_stack.sandbox.process import DOWNLOADS, ENVIRONMENT, PROJECT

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

_FINISH = f"""\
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


def script(name: str) -> bytes:
    return (resources.files("stress_stack.backends.python.scripts") / name).read_bytes()


def working_recipe(locks: Files, system: SystemNeeds) -> dict[str, bytes]:
    """For an environment that is used once or twice, to resolve or to build in."""
    install = _INSTALL.format(
        settings=UV_SETTINGS, environment=ENVIRONMENT, python=PYTHON, lock=LOCK
    )
    return {**locks, "tools.sh": _tools(system).encode(), "install.sh": install.encode()}


def shipped_recipe(locks: Files, system: SystemNeeds, modules: Iterable[str]) -> dict[str, bytes]:
    """`modules` are the project's own, of which the environment must hold no copy."""
    files = working_recipe(locks, system)
    return files | {
        "install.sh": files["install.sh"] + _FINISH.encode(),
        "purge.py": script("purge.py"),
        "modules.txt": "".join(f"{module}\n" for module in sorted(modules)).encode(),
    }


def _tools(system: SystemNeeds) -> str:
    text = _TOOLS.replace("@UV@", metadata.version("uv"))
    if system == SystemNeeds():
        return text
    text += f"required={shlex.quote(' '.join(sorted(system.required)))}\n"
    text += f"wanted={shlex.quote(' '.join(sorted(system.wanted)))}\n"
    return text + (_COMPILERS if system.compilers else "") + APT
