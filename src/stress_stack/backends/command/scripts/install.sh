#!/bin/sh
set -eu
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p /opt/env/bin /opt/env/home /opt/env/added /opt/env/lib/R
cp -RP "$here/skeleton" /opt/env/tree
if [ -d "$here/locks" ]; then cp -R "$here/locks/." /opt/env/tree; fi
cp "$here/variables.sh" /opt/env
chmod -R u+w /opt/env/tree
. /opt/env/variables.sh
export PIP_NO_CACHE_DIR=1 UV_NO_CACHE=1 npm_config_cache=/tmp/npm

if grep -qw -e pip -e pip3 "$here/command.sh"; then
    if command -v uv > /dev/null; then
        UV_DEFAULT_INDEX=${UV_DEFAULT_INDEX:-${PIP_INDEX_URL:-}} \
            uv venv --quiet --seed --no-project --allow-existing --python "$(command -v python3)" /opt/env
    else
        python3 -m venv /opt/env
    fi
fi
(cd /opt/env/tree && HOME=/opt/env/home sh -e "$here/command.sh")
python3 "$here/keep.py" "$here/skeleton" /opt/env/tree /opt/env/added
# An installer may have noted the skeleton's path, which then leads to the real tree.
rm -rf /opt/env/tree
ln -s /testbed /opt/env/tree
