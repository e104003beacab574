#!/usr/bin/env bash
# Makes 89fd427.tar.xz, with the stress-stack of that commit on PATH: bash make.sh ARCHIVE
# Never make it again with later code. For a later release, add an archive of its own.
set -eu
archive=$(realpath "$1") folder=$(mktemp -d)
export XDG_CONFIG_HOME=$folder/config STRESS_STACK_STORE=$folder/store GIT_CONFIG_GLOBAL=/dev/null
export GIT_AUTHOR_NAME=dev GIT_AUTHOR_EMAIL=dev@example.invalid
export GIT_COMMITTER_NAME=dev GIT_COMMITTER_EMAIL=dev@example.invalid
unset OPENROUTER_API_KEY GITHUB_TOKEN GH_TOKEN
mkdir "$folder/shop" && cd "$folder/shop"

put() { mkdir -p "$(dirname "$1")"; cat > "$1"; }
git init -q -b main --template=
put pyproject.toml <<'E'
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"

[project]
name = "shop"
version = "1.0"

[tool.setuptools.packages.find]
include = ["shop*"]
E
put shop/__init__.py </dev/null
put shop/limits.py <<'E'
def clamp(x, low, high):
    """Return x, held between low and high."""
    if x < low:
        return low
    if x > high:
        return high
    return x
E
put shop/pages.py <<'E'
def width(span):
    """Count the pages of a span, such as "3-5"."""
    first, last = span.split("-")
    return int(last) - int(first) + 1
E
put tests/test_limits.py <<'E'
from shop.limits import clamp


def test_clamp():
    assert clamp(5, 1, 9) == 5
    assert clamp(0, 1, 9) == 1
    assert clamp(12, 1, 9) == 9
E
put tests/test_pages.py <<'E'
from shop.pages import width


def test_a_span():
    assert width("3-5") == 3
E
put pages.lark <<'E'
start: PAGE ["-" PAGE]
PAGE: /[1-9]/
E
put stress.yaml <<'E'
version: 1
sandbox: {backend: bubblewrap}
quotas: {total: all}
stages:
  hygiene: {enabled: false}
  testgen: {enabled: false}
  mine: {sources: [history, excision]}
  validate: {repeats: 2, mutants: 2}
harnesses:
  idle: {command: [sh, -c, "echo Done."]}
  greeter: {command: [sh, -c, "echo hello >> NOTES; echo Done."]}
roles:
  implement: {harness: greeter}
eval:
  attempts: 1
  contenders:
    idle: {harness: idle}
gate:
  verify: [test ! -e broken]
  protected: [pyproject.toml]
work:
  chain: [implement, gate]
  approve: [gate]
hunts:
  pages: {grammar: pages.lark, call: "shop.pages:width", only_profiles: [full], seeds: 10, rounds: 1}
E
git add -A; git commit -qm "Start the shop"
put shop/pages.py <<'E'
def width(span):
    """Count the pages of a span, such as "3-5"."""
    first, last = span.split("-")
    return abs(int(last) - int(first)) + 1
E
cat >> tests/test_pages.py <<'E'


def test_a_span_backwards():
    assert width("5-3") == 3
    assert width("9-1") == 9
E
git commit -qam "Count a span that is written backwards"

stress-stack trust
stress-stack apply -j 1
stress-stack eval
stress-stack export output --format harbor --to ../harbor
stress-stack export output --format swebench --to ../swebench
stress-stack hunt --no-fix || [ $? = 1 ]
echo "A lone page should count as one." | tee -a .stress_stack/hunts/pages/bugs/*/ticket.md
echo "Try letters next." >> .stress_stack/hunts/pages/journal.md
stress-stack lessons add "Pages are counted from one." --path shop/pages.py --evidence "A span of 0-0 was tried." --accept
stress-stack lessons add "Pages are counted from one."
stress-stack lessons add "Keep each function short." --role implement
stress-stack lessons add "Write commit subjects in the imperative." --global --accept
stress-stack work start "Greet the reader" --name greet

# The store is a cache, and is left out. The test puts its own folder in place of @FOLDER@.
cd "$folder"
grep -rlF "$folder" config shop harbor swebench | xargs sed -i "s|$folder|@FOLDER@|g"
tar --create --xz --file "$archive" --format posix --pax-option delete=atime,delete=ctime \
    --sort name --owner 0 --group 0 --numeric-owner config shop harbor swebench
rm -rf "$folder"
