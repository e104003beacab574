// Makes /opt/env/links, which, copied over the tree, gives it each `node_modules` as links.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const { folder } = require("./project.json");

const PACKAGES = "/opt/env/packages";
const LINKS = "/opt/env/links";
const PROGRAMS = ["vitest", "jest", "mocha", "tsc", "tsx", "eslint", "prettier"];

function link(installed) {
  const place = path.join(LINKS, path.relative(PACKAGES, installed));
  const isLink = fs.lstatSync(installed).isSymbolicLink();
  const target = isLink
    ? path.resolve(path.dirname(installed), fs.readlinkSync(installed))
    : installed;
  // A workspace's own package is in the tree: the environment has only its manifest.
  const isOwn = `${target}/`.startsWith(`${PACKAGES}/`) && !target.includes("/node_modules/");
  fs.mkdirSync(path.dirname(place), { recursive: true });
  fs.symlinkSync(isOwn ? path.relative(path.dirname(installed), target) : installed, place);
}

function visit(parent) {
  for (const entry of fs.readdirSync(parent, { withFileTypes: true })) {
    const place = path.join(parent, entry.name);
    if (entry.name !== "node_modules") {
      if (entry.isDirectory()) visit(place);
      continue;
    }
    for (const name of fs.readdirSync(place)) {
      const installed = path.join(place, name);
      if (name.startsWith("@"))
        fs.readdirSync(installed).forEach((each) => link(path.join(installed, each)));
      else if (name === ".bin" || !name.startsWith(".")) link(installed);
    }
  }
}

function programOf(name, place) {
  const program = path.join(PACKAGES, place, "node_modules/.bin", name);
  if (fs.existsSync(program)) return program;
  return place === "." ? undefined : programOf(name, path.dirname(place));
}

fs.mkdirSync(LINKS);
visit(PACKAGES);
fs.mkdirSync("/opt/env/bin", { recursive: true });
for (const name of PROGRAMS) {
  const program = programOf(name, folder || ".")?.replaceAll("'", "'\\''");
  const script = `#!/bin/sh\nlink-modules 2> /dev/null\nexec '${program}' "$@"\n`;
  if (program) fs.writeFileSync(`/opt/env/bin/${name}`, script, { mode: 0o755 });
}
