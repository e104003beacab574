#!/bin/sh
# Usage: sh run.sh [TREE [OUT]]
# Runs the tests that request.json, beside this file, asks for, and writes OUT/report.json.
# Exit status: 0 every required test passed; 1 not so; anything else, there is no report to believe.
case $0 in
*/*) here=${0%/*} ;;
*) here=. ;;
esac
if [ -n "${KIT_PYTHON:-}" ]; then
    python=$KIT_PYTHON
elif [ -x /opt/env/bin/python ]; then
    python=/opt/env/bin/python
else
    python=python3
fi
exec "$python" -I -S -B "$here/runner/start.py" main.run "$@"
