#!/bin/sh
set -eu
here=$(cd "$(dirname "$0")" && pwd)
. "$here/installer.sh"
cp -R "$here/packages" /opt/env/packages
chmod -R u+w /opt/env/packages
cd "/opt/env/packages/$top"

prefix=$(node -p 'path.resolve(fs.realpathSync(process.execPath), "../..")')
if [ -d "$prefix/include/node" ]; then export npm_package_config_node_gyp_nodedir="$prefix"; fi
# Most install scripts are optional. Where one was not, the tests that need it say so.
if [ -n "$pnpm" ]; then
    pnpm install --frozen-lockfile --ignore-scripts
    pnpm rebuild --recursive || echo "An install script failed."
else
    npm ci --ignore-scripts --loglevel=error
    npm rebuild --loglevel=error || echo "An install script failed."
fi
node "$here/purge.cjs"
node "$here/links.cjs"
