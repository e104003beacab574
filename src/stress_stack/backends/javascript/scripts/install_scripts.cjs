// Runs the install scripts of each package by itself, which is how native modules get built. A
// package manager would stop at the first that fails, and most are optional or want a download.
// Where one was needed, the tests say so.
"use strict";
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const { trusted } = require("./project.json");

const MOST_MILLISECONDS = 30 * 60_000;

/** Packages that lie deeper come first, since the others may need them. */
function* packagesIn(folder) {
  const parent = path.basename(path.dirname(folder));
  const isScope = path.basename(folder).startsWith("@");
  const isPackage = !isScope && (parent === "node_modules" || parent.startsWith("@"));
  const manifest = path.join(folder, "package.json");
  const isInstalled = isPackage && folder.includes("/node_modules/") && fs.existsSync(manifest);
  for (const entry of fs.readdirSync(folder, { withFileTypes: true })) {
    if (entry.isDirectory() && (!isInstalled || entry.name === "node_modules")) {
      yield* packagesIn(path.join(folder, entry.name));
    }
  }
  if (isInstalled) yield folder;
}

function scriptsOf(folder) {
  let scripts;
  try {
    ({ scripts } = JSON.parse(fs.readFileSync(path.join(folder, "package.json"))));
  } catch {
    return [];
  }
  const { preinstall, postinstall } = scripts ?? {};
  const isNative = !preinstall && fs.existsSync(path.join(folder, "binding.gyp"));
  const install = scripts?.install ?? (isNative && "node-gyp rebuild");
  return Object.entries({ preinstall, install, postinstall }).filter(([, text]) => text);
}

/** npm gives a script its variables and node-gyp. It finds the programs of packages above, too. */
function run(folder, [name, text]) {
  const isDeclared = text !== "node-gyp rebuild";
  const words = isDeclared ? ["run-script", name, "--ignore-scripts"] : ["exec", "--call", text];
  const options = { cwd: folder, stdio: ["ignore", 1, 2], timeout: MOST_MILLISECONDS };
  return spawnSync("npm", [...words, "--loglevel=error", "--prefix", folder], options).status === 0;
}

for (const folder of packagesIn("/opt/env/packages")) {
  const name = folder.split("/node_modules/").at(-1);
  if (trusted && !trusted.includes(name)) continue;
  if (!scriptsOf(folder).every((script) => run(folder, script))) {
    console.log(`An install script of ${name} failed.`);
  }
}
