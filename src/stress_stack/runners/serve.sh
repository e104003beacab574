#!/bin/sh
# Usage: sh serve.sh TREE
# For each line "REQUEST OUT" on standard input, does what run.sh would, with the log in OUT/log,
# and prints the exit status. It is quicker than run.sh and less guarded: never for a solver's code.
python=/opt/env/bin/python
[ -x $python ] || python=python3
exec "${KIT_PYTHON:-$python}" -B "${0%/*}/runner/start.py" main.serve "$@"
