#!/usr/bin/env bash
# Builds the example repository from history/, with the same commit and tag ids on every machine.
set -euo pipefail
export LC_ALL=C

if [[ $# -ne 1 ]]; then
  echo "usage: $0 DIR" >&2
  exit 2
fi
if [[ -e $1 && (! -d $1 || -n $(ls -A -- "$1")) ]]; then
  echo "$1 already exists. Name a new or empty folder." >&2
  exit 2
fi

history=$(CDPATH='' cd -- "$(dirname "${BASH_SOURCE[0]}")/history" && pwd)
mkdir -p -- "$1"
CDPATH='' cd -- "$1"

# Signing, hooks, line-end conversion and the like would change the ids.
git() {
  env -i PATH="$PATH" GIT_CONFIG_NOSYSTEM=1 GIT_ATTR_NOSYSTEM=1 \
    GIT_AUTHOR_DATE="${date:-}" GIT_COMMITTER_DATE="${date:-}" \
    git -c user.name="stress-stack example" -c user.email=example@stress-stack.invalid "$@"
}

apply() {
  git am --quiet --committer-date-is-author-date "$@"
}

merge() {
  local date
  git checkout --quiet -b topic
  apply "$1"/*.patch
  git checkout --quiet main
  date=$(sed -n '1s/^Date: //p' "$1/merge.txt")
  git merge --quiet --no-ff -m "$(sed 1,2d "$1/merge.txt")" topic
  git branch --quiet --delete topic
}

# The file 21-v0.2.0.tag gives the latest commit the tag v0.2.0.
tag() {
  local date name
  date=$(sed -n '1s/^Date: //p' "$1")
  name=$(basename "$1" .tag)
  git tag --annotate -m "$(sed 1,2d "$1")" "${name#*-}"
}

git init --quiet --template=
git symbolic-ref HEAD refs/heads/main
for change in "$history"/*; do
  case $change in
  *.patch) apply "$change" ;;
  *.tag) tag "$change" ;;
  *) merge "$change" ;;
  esac
done
