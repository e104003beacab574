"""The files of a recipe: the same for every commit that has the same dependencies."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from textwrap import indent

from stress_stack.backends.cpp.libraries import StandIn, debian_packages
from stress_stack.backends.cpp.runner.tools import LOCK
from stress_stack.backends.cpp.sources import FETCH, Source
from stress_stack.backends.hosts import APT, image_tools
from stress_stack.sandbox.process import ENVIRONMENT

_SOURCES = f"{ENVIRONMENT}/sources"
_BUILDERS = ("cmake", "ninja-build")
_LINTERS = ("clang-format", "clang-tidy")
# With it, both the kit and a solver's own `cmake` find the fetched sources offline.
_WRAPPER = """\
real=$(command -v cmake)
mkdir -p {environment}/bin
cat > {environment}/bin/cmake << END
#!/bin/sh
for word; do
    case \\$word in -E | -P | --build | --install | --version | --help*) exec "$real" "\\$@" ;; esac
done
exec "$real" --no-warn-unused-cli {options} "\\$@"
END
chmod 755 {environment}/bin/cmake
"""
# The image of the GCC that validated a task may have an older CMake than that machine had.
_NEWER_CMAKE = """\
has=$(cmake --version | sed -n '1s/^[^0-9]*//p')
if dpkg --compare-versions "$has" lt {least}; then
    required=python3-pip wanted=
{apt}
    if [ -n "${{SSL_CERT_FILE:-}}" ]; then export PIP_CERT="${{PIP_CERT:-$SSL_CERT_FILE}}"; fi
    python3 -m pip install --quiet --no-cache-dir --only-binary :all: \\
        --target /usr/local/lib/cmake-wheel 'cmake~={least}'
    chmod +x /usr/local/lib/cmake-wheel/cmake/data/bin/*
    ln -sf /usr/local/lib/cmake-wheel/cmake/data/bin/* /usr/local/bin
fi
"""


@dataclass(frozen=True)
class Needs:
    required: tuple[str, ...]
    """Debian packages."""
    wanted: tuple[str, ...]
    """More of them, which an image goes without if it can't have them."""
    fetches: bool
    cmake: str = ""
    """The least version of CMake, if an image may lack it."""
    sources: tuple[Source, ...] = ()
    stand_ins: Mapping[str, StandIn] = field(default_factory=dict)
    """By the name of the FetchContent dependency."""

    @property
    def fetched(self) -> list[str]:
        return sorted([*(source.name for source in self.sources), *self.stand_ins])


def recipe_files(needs: Needs, found: Mapping[str, str]) -> dict[str, bytes]:
    """`found` has the version of each installed package that the build uses."""
    lines = [
        "# Format 1. Fetched sources are pinned. Packages are the system's, as they were found.",
        *(f"{source.kind} {source.name} {source.pin}" for source in needs.sources),
        *(f"stand-in {name} {each.package}" for name, each in sorted(needs.stand_ins.items())),
        *(f"package {name} {version}" for name, version in sorted(found.items())),
    ]
    install = [
        '#!/bin/sh\nset -eu\ncd "$(dirname "$0")"',
        f"cp {LOCK} {ENVIRONMENT}",
        *([f"cp -R stand-ins {_SOURCES}", f"chmod -R u+w {_SOURCES}"] if needs.stand_ins else []),
        *([FETCH] if needs.sources else []),
        *(source.command(_SOURCES) for source in needs.sources),
    ]
    if needs.fetched:
        options = shlex.join(
            f"-DFETCHCONTENT_SOURCE_DIR_{name.upper()}={_SOURCES}/{name}" for name in needs.fetched
        )
        install.append(_WRAPPER.format(environment=ENVIRONMENT, options=options))
    standing = [name for s in needs.stand_ins.values() for name in debian_packages(s.package)]
    required = {*_BUILDERS, *needs.required, *(["git"] if needs.fetches else [])}
    tools = image_tools(required, {*_LINTERS, *needs.wanted, *standing})
    if needs.cmake:
        tools += _NEWER_CMAKE.format(least=needs.cmake, apt=indent(APT.rstrip(), "    "))
    return {
        "tools.sh": tools.encode(),
        "install.sh": "\n".join([*install, ""]).encode(),
        LOCK: "\n".join([*lines, ""]).encode(),
        **{f"stand-ins/{name}/CMakeLists.txt": s.script for name, s in needs.stand_ins.items()},
    }
