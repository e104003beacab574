"""Locks a CMake project, and writes the recipe of its environment.

The project is configured with no network. Our own script then fetches and pins what it declares
with FetchContent. The packages that it finds are the system's, so only their versions are recorded.
Commits that have the same dependencies get the same recipe.
"""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from posixpath import join
from textwrap import indent

from stress_stack.backends.build_tool import CommonFact, Lock, LockContext, Project
from stress_stack.backends.cpp.cmake_language import MANIFEST
from stress_stack.backends.cpp.detection import CMakeFact
from stress_stack.backends.cpp.libraries import StandIn, debian_packages, stand_in
from stress_stack.backends.cpp.runner.cmake import LOCK, cmake_command
from stress_stack.backends.cpp.toolchain import recorded_version
from stress_stack.backends.recipes import APT, image_tools
from stress_stack.domain.errors import BuildError, DownloadError
from stress_stack.domain.files import Layout
from stress_stack.domain.prose import listed
from stress_stack.domain.text import decode
from stress_stack.sandbox.process import ENVIRONMENT, OUTPUTS, TREE
from stress_stack.store.trees import Tree

_MOST_ROUNDS = 6
_BUILD = "/tmp/build"
_VERSION = f"gcc -dumpfullversion > {OUTPUTS}/gcc && cmake --version && ninja --version || exit"
_CONFIGURE = f"""\
"$@" --trace-expand --trace-format=json-v1 --trace-redirect=/tmp/trace
grep -ai '"cmd":"fetchcontent_declare"' /tmp/trace > {OUTPUTS}/declared
cd {_BUILD} || exit 0
grep -a '^FIND_PACKAGE_MESSAGE_DETAILS_' CMakeCache.txt > {OUTPUTS}/found
sed -n 's|^\\([^:]*\\)_DIR:PATH=\\(/usr/.*\\)|\\1 \\2|p' CMakeCache.txt |
while read -r name folder; do
    said=$(cat "$folder"/*ersion.cmake | grep -im1 'set *(PACKAGE_VERSION ' | tr -dc '0-9.')
    echo "FIND_PACKAGE_MESSAGE_DETAILS_$name:INTERNAL=[v$said()]" >> {OUTPUTS}/found
done
"""
_FOUND = re.compile(r"^FIND_PACKAGE_MESSAGE_DETAILS_([^:]+):.*\[v([^(\]]*)", re.MULTILINE)
_SOURCES = f"{ENVIRONMENT}/sources"
_BUILDERS = ("cmake", "ninja-build")
_LINTERS = ("clang-format", "clang-tidy")
# This lets both the test runner and a solver's own `cmake` find the fetched sources offline.
_CMAKE_WRAPPER = """\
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
_FETCH = """\
# fetch FOLDER git URL REVISION | fetch FOLDER archive URL SHA256. Prints what it got.
fetch() (
    work=$(mktemp -d) && mkdir -p "${1%/*}" && cd "$work" || exit
    if [ "$2" = git ]; then
        git init -q only && cd only && git remote add origin "$3" || exit
        if git fetch -q --depth 1 origin "$4"; then git checkout -q FETCH_HEAD
        else git fetch -q --tags origin && git checkout -q "$4"; fi || exit
        git submodule -q update --init --recursive && git rev-parse HEAD || exit
        find . -name .git -prune -exec rm -rf {} + && cd .. || exit
    else
        echo 'file(DOWNLOAD "${URL}" archive STATUS status TLS_VERIFY ON ${CERTIFICATES})
              if(NOT status MATCHES "^0;")
                message(FATAL_ERROR "${status}")
              endif()' > download.cmake
        cmake "-DURL=$3" "-DCERTIFICATES=${SSL_CERT_FILE:+TLS_CAINFO;$SSL_CERT_FILE}" \\
            -P download.cmake >&2 || exit
        sum=$(sha256sum < archive | cut -d ' ' -f 1) && echo "$sum"
        [ "${4:-$sum}" = "$sum" ] || { echo "$3 is no longer what was locked" >&2; exit 1; }
        mkdir only && cd only || exit
        cmake -E tar xf ../archive >&2 || cp ../archive "${3##*/}"
        if [ "$(ls -A | wc -l)" = 1 ] && [ -d "$(ls -A)" ]; then
            mv "$(ls -A)" ../inner && cd .. && rmdir only && mv inner only
        else cd ..; fi || exit
    fi
    mv only "$1" && rm -rf "$work"
)
"""
_NAME = re.compile(r"\w[\w.+-]*")


@dataclass(frozen=True)
class FetchedSource:
    """A FetchContent dependency."""

    name: str
    kind: str
    """`git` or `archive`."""
    url: str
    pin: str
    """A revision, or an archive's SHA-256. Until it is locked, a tag or nothing."""

    def command(self, folder: str) -> str:
        return f"fetch {shlex.join([f'{folder}/{self.name}', self.kind, self.url, self.pin])}"


@dataclass(frozen=True)
class Dependencies:
    required: tuple[str, ...]
    """Debian packages that an image must have."""
    wanted: tuple[str, ...]
    """Debian packages that an image goes without if it can't have them."""
    fetches: bool
    """Whether any CMake file mentions FetchContent."""
    cmake: str = ""
    """The least version of CMake, if an image may lack it."""
    sources: tuple[FetchedSource, ...] = ()
    stand_ins: Mapping[str, StandIn] = field(default_factory=dict)
    """By the name of the FetchContent dependency."""

    @property
    def fetched(self) -> list[str]:
        return sorted([*(source.name for source in self.sources), *self.stand_ins])


def lock_dependencies(
    context: LockContext, tree: Tree, layout: Layout, project: Project, dependencies: Dependencies
) -> Lock:
    """A fetched source may declare more, so the project is configured until none is new."""
    submodules = dict(value.split(" ", 1)[::-1] for value in project.values(CMakeFact.SUBMODULE))
    laid = {join(folder, MANIFEST): StandIn(name).script for folder, name in submodules.items()}
    notes = [f"The installed {name} stands in for {path}." for path, name in submodules.items()]
    for _ in range(_MOST_ROUNDS):
        outputs = _configure(context, tree.edit(laid), layout, project, dependencies)
        declared = reversed(list(_declared_sources(outputs.get("declared", b""))))
        # As in CMake, the first declaration of a name counts.
        new = {
            source.name: source for source in declared if source.name not in dependencies.fetched
        }
        if not new:
            break
        for _, source in sorted(new.items()):
            dependencies = _with_source(context, dependencies, source, notes)
    said = _FOUND.findall(decode(outputs.get("found", b"")))
    found = {name: version or "unknown" for name, version in said}
    if found:
        versions = [f"{name} {version}" for name, version in said if version]
        notes += [f"The build uses the installed {listed(versions, 8)}."] if versions else []
    return Lock(
        context.tree(_recipe_files(dependencies, found)).digest,
        context.tree({f"tree/{path}": text for path, text in laid.items()}).digest,
        recorded_version(outputs["gcc"].decode().strip(), dependencies.cmake),
        len(found) + len(dependencies.sources),
        tuple(notes),
    )


def _configure(
    context: LockContext, tree: Tree, layout: Layout, project: Project, dependencies: Dependencies
) -> Tree:
    """Configuring may fail here and work later, since the spec's own options are not known."""
    options = project.values(CommonFact.TEST_OPTION)
    argv = cmake_command(join(TREE, layout.root), _BUILD, options)
    has_dependencies = dependencies.fetches or project.values(CMakeFact.PACKAGE)
    script = f"{_VERSION}\n{_CONFIGURE if has_dependencies else ''}"
    command = ("sh", "-c", script, "sh", *argv)
    result = context.run_tool("configure", command, tree, _recipe_files(dependencies, {}))
    outputs = result.outputs
    if not result.ok or not outputs.get("gcc"):
        said = result.log.strip()[-600:]
        raise BuildError(
            f"CMake could not be run with GCC and Ninja ({result.ending.value}):\n{said}",
            "Name an image that has GCC in stages.container.base_image, or raise sandbox.timeout.",
        )
    return outputs


def _with_source(
    context: LockContext, dependencies: Dependencies, source: FetchedSource, notes: list[str]
) -> Dependencies:
    script = f"{_FETCH}{source.command('/tmp/fetched')} > {shlex.quote(OUTPUTS)}/pin"
    argv, recipe = ("sh", "-c", script), _recipe_files(dependencies, {})
    result = context.run_tool(f"fetch {source.name}", argv, context.tree({}), recipe, installs=True)
    if result.ok:
        pin = result.outputs["pin"].decode().strip()
        return replace(dependencies, sources=(*dependencies.sources, replace(source, pin=pin)))
    if library := stand_in(source.name):
        notes.append(
            f"{source.name} could not be fetched, so the installed {library.package} stands in."
        )
        return replace(dependencies, stand_ins={**dependencies.stand_ins, source.name: library})
    said = result.log.strip()[-600:]
    raise DownloadError(
        f"The project's CMake files fetch {source.name}, which could not be had:\n{said}",
        "Check the network; behind a proxy, set sandbox.ca_bundle.",
    )


def _recipe_files(dependencies: Dependencies, found: Mapping[str, str]) -> dict[str, bytes]:
    """`found` has the version of each installed package that the build uses."""
    lines = [
        "# Format 1. Fetched sources are pinned. Packages are the system's, as they were found.",
        *(f"{source.kind} {source.name} {source.pin}" for source in dependencies.sources),
        *(
            f"stand-in {name} {each.package}"
            for name, each in sorted(dependencies.stand_ins.items())
        ),
        *(f"package {name} {version}" for name, version in sorted(found.items())),
    ]
    install = [
        '#!/bin/sh\nset -eu\ncd "$(dirname "$0")"',
        f"cp {LOCK} {ENVIRONMENT}",
        *(
            [f"cp -R stand-ins {_SOURCES}", f"chmod -R u+w {_SOURCES}"]
            if dependencies.stand_ins
            else []
        ),
        *([_FETCH] if dependencies.sources else []),
        *(source.command(_SOURCES) for source in dependencies.sources),
    ]
    if dependencies.fetched:
        options = shlex.join(
            f"-DFETCHCONTENT_SOURCE_DIR_{name.upper()}={_SOURCES}/{name}"
            for name in dependencies.fetched
        )
        install.append(_CMAKE_WRAPPER.format(environment=ENVIRONMENT, options=options))
    standing = [
        name for s in dependencies.stand_ins.values() for name in debian_packages(s.package)
    ]
    required = {*_BUILDERS, *dependencies.required, *(["git"] if dependencies.fetches else [])}
    tools = image_tools(required, {*_LINTERS, *dependencies.wanted, *standing})
    if dependencies.cmake:
        tools += _NEWER_CMAKE.format(least=dependencies.cmake, apt=indent(APT.rstrip(), "    "))
    return {
        "tools.sh": tools.encode(),
        "install.sh": "\n".join([*install, ""]).encode(),
        LOCK: "\n".join([*lines, ""]).encode(),
        **{
            f"stand-ins/{name}/CMakeLists.txt": s.script
            for name, s in dependencies.stand_ins.items()
        },
    }


def _declared_sources(trace: bytes) -> Iterator[FetchedSource]:
    """The FetchContent declarations in CMake's trace, where variables have been expanded."""
    for line in trace.splitlines():
        try:
            call = json.loads(line)
        except ValueError:
            continue
        name, *words = [part for word in call.get("args") or [""] for part in word.split(";")]
        if call.get("cmd", "").lower() != "fetchcontent_declare" or not _NAME.fullmatch(name):
            continue
        said = dict(pairwise(words))
        url, revision = said.get("GIT_REPOSITORY", ""), said.get("GIT_TAG", "HEAD")
        if url and not url.startswith("-") and not revision.startswith("-"):
            yield FetchedSource(name.lower(), "git", url, revision.removeprefix("origin/"))
        elif "://" in said.get("URL", ""):
            algorithm, _, digest = said.get("URL_HASH", "").lower().partition("=")
            yield FetchedSource(
                name.lower(), "archive", said["URL"], digest * (algorithm == "sha256")
            )
