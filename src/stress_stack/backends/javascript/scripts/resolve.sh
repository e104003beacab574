#!/bin/sh
# Brings the lock in the current tree into step with its manifests. No package's code is run.
# Usage: sh resolve.sh [DAY], to leave out what was published after that day.
set -eu
here=$(dirname "$0")
node --version > /out/node
. "$here/installer.sh"
# Yarn 1 can't lock without installing, and the tree is held in memory.
work=$(mktemp -d)
cp -R . "$work"
cd "$work/$top"
end=${1:+$1T23:59:59Z}

case $manager in
npm)
    lock=package-lock.json
    resolve() {
        set -- install --package-lock-only --ignore-scripts ${end:+"--before=$end"}
        # Before npm 7, peers that conflict were only a warning.
        manage "$@" || { manage "$@" --legacy-peer-deps && echo legacy-peer-deps=true >> .npmrc; }
    }
    ;;
pnpm)
    lock=pnpm-lock.yaml
    resolve() {
        age=${end:+$(node -p "Math.max(0, Math.floor((Date.now() - Date.parse('$end')) / 60000))")}
        manage install --lockfile-only --no-frozen-lockfile --ignore-scripts
    }
    ;;
# The others are used only where the repository has their lock, which then decides.
yarn) lock=yarn.lock end= && resolve() { [ -n "$settled" ] || manage install --ignore-scripts; } ;;
berry) lock=yarn.lock end= && resolve() { manage install --mode=update-lockfile; } ;;
bun)
    lock=bun.lock end=
    resolve() { manage install --lockfile-only --save-text-lockfile --ignore-scripts; }
    ;;
esac

if ! resolve; then
    [ -n "$end" ]
    end=
    resolve
    touch /out/undated
fi
cp "$lock" /out
cp .npmrc /out/npmrc
