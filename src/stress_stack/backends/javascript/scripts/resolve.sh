#!/bin/sh
# Brings the lock in the current tree into step with its manifests. No package's code is run.
# Usage: sh resolve.sh [DAY], to leave out what was published after that day.
set -eu
here=$(dirname "$0")
node --version > /out/node
. "$here/installer.sh"
cd "./$top"
if [ -n "$pnpm" ]; then
    pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts
    cp pnpm-lock.yaml /out
else
    resolve() { npm install --package-lock-only --ignore-scripts --loglevel=error "$@"; }
    # Before npm 7, and under yarn, peers that conflict were only a warning.
    lenient() { echo legacy-peer-deps=true >> .npmrc && resolve "$@"; }
    if [ -n "$1" ]; then
        resolve --before="$1" || lenient --before="$1" || resolve
    else
        resolve || lenient
    fi
    cp package-lock.json /out
fi
cp .npmrc /out/npmrc
