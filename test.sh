#!/usr/bin/env bash
# Lints, type-checks, tests and packages through Pants: everything, or the given files and folders.
# --long runs the tests that take too long for CI.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/build-support/setup.sh"

if [[ ${1:-} == --long ]]; then
  export LONG_TESTS=1
  shift
  export PANTS_TAG=long
fi

# Lint and mypy need none of the tests' programs, so they run while those are installed.
need git:git
need_uv
"$checkout/pants" lint check "${@:-::}" &
linting=$!
trap 'kill "$linting" 2>/dev/null || true' EXIT

export PATH=$PATH:/usr/sbin # where Debian keeps dockerd
need bwrap:bubblewrap dockerd:docker.io mmdebstrap:mmdebstrap redis-server:redis-server \
  gcc:gcc g++:g++ make:make cmake:cmake ninja:ninja-build \
  clang-format:clang-format clang-tidy:clang-tidy chromium:chromium
[[ -e /usr/include/gtest/gtest.h ]] || install_packages libgtest-dev
[[ -e /usr/include/doctest/doctest.h ]] || install_packages doctest-dev
need_toolchains

# Pants keeps one core busy while it sets itself up. If this fails, the Docker tests say why.
if [[ $# -eq 0 && $(id -u) -eq 0 ]]; then
  need_python 3.12
  "$python" "$checkout/tests/support/base_image.py" >/dev/null 2>&1 &
fi

wait "$linting"
exec "$checkout/pants" test package "${@:-::}" //:wheel
