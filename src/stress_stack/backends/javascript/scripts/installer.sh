# Read by the other scripts: defines `manage`, which runs the project's package manager, and keeps
# that to this recipe's settings.
. "$here/settings.sh"
cache=/tmp/downloads
if [ -d /downloads ]; then cache=/downloads; fi
export CI=true NO_COLOR=1 npm_config_cache=$cache/npm npm_config_audit=false npm_config_fund=false
export npm_config_update_notifier=false npm_config_prefer_offline=true
# npm 12 refuses these unless the project's .npmrc, which is not used here, allows them.
export npm_config_allow_git=all npm_config_allow_remote=all
# Browsers that install scripts would fetch are in no lock.
export PUPPETEER_SKIP_DOWNLOAD=1 PLAYWRIGHT_SKIP_BROWSER_DOWNLOAD=1 CYPRESS_INSTALL_BINARY=0
export PUPPETEER_SKIP_CHROMIUM_DOWNLOAD=1 ELECTRON_SKIP_BINARY_DOWNLOAD=1
export CHROMEDRIVER_SKIP_DOWNLOAD=true

tool=$(mktemp -d)
# A host toolchain brings npm as a folder, which only installs can see.
if [ -d /opt/toolchain/bin/npm-package ]; then
    printf '#!/bin/sh\nexec node /opt/toolchain/bin/npm-package/bin/npm-cli.js "$@"\n' > "$tool/npm"
    chmod +x "$tool/npm"
fi
export PATH="$tool:$tool/node_modules/.bin:$PATH"

fetch() { (cd "$tool" && echo '{}' > package.json && npm install --loglevel=error "$1@$version"); }
registry=${npm_config_registry:-${NPM_CONFIG_REGISTRY:-$(cd "$tool" && npm config get registry)}}
registry=${registry%/}

case $manager in
npm)
    manage() { npm "$@" --loglevel=error; }
    ;;
pnpm)
    fetch pnpm
    # The age is for what is newly resolved. pnpm 11 would also hold each locked package against it,
    # and fail on one that a mirror lacks, though it is for another platform.
    export pnpm_config_trust_lockfile=true
    manage() {
        pnpm "$@" --reporter=append-only --config.registry="$registry/" \
            --config.store-dir=$cache/pnpm --config.cache-dir=$cache/pnpm-metadata \
            --config.package-import-method=copy --config.strict-peer-dependencies=false \
            --config.strict-dep-builds=false --config.side-effects-cache=false \
            --config.allow-unused-patches=true --config.minimum-release-age="${age:-0}"
    }
    ;;
yarn)
    fetch yarn
    manage() {
        REGISTRY=$registry node -e 'const lock = fs.readFileSync("yarn.lock", "utf8");
            const start = () => `"${process.env.REGISTRY}/`;
            fs.writeFileSync("yarn.lock", lock.replaceAll(`"registry:/`, start))'
        YARN_REGISTRY=$registry yarn "$@" --non-interactive --no-progress --ignore-engines \
            --cache-folder $cache/yarn --network-timeout 300000 --mutex file:$cache/yarn.mutex
    }
    ;;
berry)
    fetch @yarnpkg/cli-dist
    export YARN_NPM_REGISTRY_SERVER="$registry" YARN_GLOBAL_FOLDER=$cache/berry
    export YARN_ENABLE_GLOBAL_CACHE=true YARN_ENABLE_TELEMETRY=false YARN_CHECKSUM_BEHAVIOR=throw
    export YARN_ENABLE_IMMUTABLE_INSTALLS=false
    case $registry in http://*) export YARN_UNSAFE_HTTP_WHITELIST='*' ;; esac
    proxy=${https_proxy:-${HTTPS_PROXY:-}}
    if [ -n "$proxy" ]; then export YARN_HTTPS_PROXY="$proxy"; fi
    manage() { yarn "$@"; }
    ;;
bun)
    fetch bun
    manage() { bun "$@" --registry "$registry" --cache-dir $cache/bun --backend copyfile; }
    ;;
esac
