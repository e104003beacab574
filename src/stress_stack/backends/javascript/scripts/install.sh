#!/bin/sh
set -eu
here=$(cd "$(dirname "$0")" && pwd)
. "$here/installer.sh"
cp -R "$here/packages" /opt/env/packages
chmod -R u+w /opt/env/packages
cd "/opt/env/packages/$top"

case $manager in
npm) manage ci --ignore-scripts ;;
berry) manage install --immutable --mode=skip-build ;;
*) manage install --frozen-lockfile --ignore-scripts ;;
esac
# They hold the registry's address, and that may hold a password.
rm -f yarn.lock node_modules/.yarn-integrity node_modules/.modules.yaml
if [ -d patches ] && [ -x node_modules/.bin/patch-package ]; then
    node_modules/.bin/patch-package || echo "A patch could not be applied."
fi
mkdir -p /opt/env/bin
if [ "$manager" = bun ]; then cp -L "$tool/node_modules/.bin/bun" /opt/env/bin/bun; fi

prefix=$(node -p 'path.resolve(fs.realpathSync(process.execPath), "../..")')
if [ -d "$prefix/include/node" ]; then
    export npm_config_nodedir="$prefix" npm_package_config_node_gyp_nodedir="$prefix"
fi
node "$here/install_scripts.cjs"
node "$here/purge.cjs"
node "$here/bundles.cjs"
node "$here/vitest.cjs"
node "$here/links.cjs"
cp "$here/project.json" /opt/env/project.json
