"""FetchContent dependencies: what a project declares, and the script that fetches one."""

import json
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

FETCH = """\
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
class Source:
    name: str
    kind: str
    """`git` or `archive`."""
    url: str
    pin: str
    """A revision, or an archive's SHA-256. Until it is locked, a tag or nothing."""

    def command(self, folder: str) -> str:
        return f"fetch {shlex.join([f'{folder}/{self.name}', self.kind, self.url, self.pin])}"


def declared_sources(trace: bytes) -> Iterator[Source]:
    """From CMake's trace, in which variables have their values."""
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
            yield Source(name.lower(), "git", url, revision.removeprefix("origin/"))
        elif "://" in said.get("URL", ""):
            algorithm, _, digest = said.get("URL_HASH", "").lower().partition("=")
            yield Source(name.lower(), "archive", said["URL"], digest * (algorithm == "sha256"))
