// Lets each installed vitest work from a read-only folder outside the tree.
"use strict";
const fs = require("node:fs");
const path = require("node:path");

const PACKAGES = "/opt/env/packages";
const ALLOWED = "function resolveFsAllow(";
// For jsdom and the like, vite loads only what lies in the folders that this function lists.
const ALSO_ALLOWED = `${ALLOWED}...given) { return [...ownFsAllow(...given), "${PACKAGES}"]; } function ownFsAllow(`;

function adapt(folder) {
  // `--typecheck` has tsc write this file beside vitest's own code.
  fs.symlinkSync("/tmp/vitest.tsbuildinfo", path.join(folder, "tsconfig.tmp.tsbuildinfo"));
  for (const name of fs.readdirSync(folder).filter((each) => each.endsWith(".js"))) {
    const file = path.join(folder, name);
    const code = fs.readFileSync(file, "utf8");
    if (code.includes(ALLOWED)) fs.writeFileSync(file, code.replace(ALLOWED, ALSO_ALLOWED));
  }
}

function visit(folder) {
  for (const entry of fs.readdirSync(folder, { withFileTypes: true })) {
    if (entry.isDirectory()) visit(path.join(folder, entry.name));
  }
  if (/\/node_modules\/vitest\/dist(\/(chunks|vendor))?$/.test(folder)) adapt(folder);
}

visit(PACKAGES);
