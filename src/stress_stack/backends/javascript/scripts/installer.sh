# Read by the other scripts: defines `npm` and `pnpm`, and keeps them to this recipe's settings.
. "$here/settings.sh"
cache=/tmp/downloads
if [ -d /downloads ]; then cache=/downloads; fi
export CI=true NO_COLOR=1 npm_config_cache=$cache/npm npm_config_audit=false npm_config_fund=false
export npm_config_update_notifier=false npm_config_prefer_offline=true
# Browsers that install scripts would fetch are in no lock.
export PUPPETEER_SKIP_DOWNLOAD=1 PLAYWRIGHT_SKIP_BROWSER_DOWNLOAD=1 CYPRESS_INSTALL_BINARY=0

# A host toolchain brings npm as a folder, which only installs can see.
if [ -d /opt/toolchain/bin/npm-package ]; then
    npm() { node /opt/toolchain/bin/npm-package/bin/npm-cli.js "$@"; }
fi

if [ -n "$pnpm" ]; then
    tool=$(mktemp -d)
    (cd "$tool" && echo '{}' > package.json && npm install --loglevel=error "pnpm@$pnpm")
    pnpm() {
        "$tool/node_modules/.bin/pnpm" "$@" --reporter=append-only \
            --config.store-dir=$cache/pnpm --config.cache-dir=$cache/pnpm-metadata \
            --config.package-import-method=copy --config.strict-peer-dependencies=false \
            --config.strict-dep-builds=false --config.side-effects-cache=false
    }
fi
