// Makes /opt/env/links, which, copied over the tree, gives it each `node_modules` as links.
"use strict";
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const { folder, members, own, programs } = require("./project.json");

const PACKAGES = "/opt/env/packages";
const LINKS = "/opt/env/links";
// pnpm's programs in .bin find their code through ../.pnpm. Other such folders are caches.
const HIDDEN_PACKAGES = [".bin", ".pnpm", ".bun", ".prisma"];
const TREE = "/testbed";
const PROGRAMS = ["vitest", "jest", "mocha", "tsc", "tsx", "eslint", "prettier"];

/** The folder of the tree that an installed package stands for, if there is one. */
function folderInTree(installed) {
  const name = installed.split("/node_modules/").at(-1);
  const member = Object.keys(members).find((key) => members[key] === name);
  // A range that the member's own version does not meet has brought in a released copy.
  if (member !== undefined && Object.hasOwn(own, name)) return member;
  return linkedFolder(installed);
}

/** A workspace's own package is in the tree: the environment has only its manifest. */
function linkedFolder(installed) {
  if (!fs.lstatSync(installed).isSymbolicLink()) return undefined;
  const target = path.resolve(path.dirname(installed), fs.readlinkSync(installed));
  const isOwn = `${target}/`.startsWith(`${PACKAGES}/`) && !target.includes("/node_modules/");
  return isOwn ? path.relative(PACKAGES, target) : undefined;
}

function link(installed) {
  const place = path.relative(PACKAGES, installed);
  const inTree = folderInTree(installed);
  const target =
    inTree === undefined ? installed : path.relative(path.dirname(`/${place}`), `/${inTree}`);
  fs.mkdirSync(path.dirname(path.join(LINKS, place)), { recursive: true });
  fs.symlinkSync(target, path.join(LINKS, place));
}

/** An installed plugin may load a member as its peer. */
function redirect(parent) {
  for (const entry of fs.readdirSync(parent, { withFileTypes: true })) {
    const place = path.join(parent, entry.name);
    const inTree = entry.isSymbolicLink() ? linkedFolder(place) : undefined;
    if (inTree !== undefined) {
      fs.unlinkSync(place);
      fs.symlinkSync(path.join(TREE, inTree), place);
    } else if (entry.isDirectory()) redirect(place);
  }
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
      else if (!name.startsWith(".") || HIDDEN_PACKAGES.includes(name)) link(installed);
    }
  }
}

function programOf(name, place) {
  const program = path.join(PACKAGES, place, "node_modules/.bin", name);
  if (fs.existsSync(program)) return program;
  return place === "." ? undefined : programOf(name, path.dirname(place));
}

function addProgram(name, ...words) {
  const command = words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ");
  const script = `#!/bin/sh\nlink-modules 2> /dev/null\nexec ${command} "$@"\n`;
  fs.writeFileSync(`/opt/env/bin/${name}`, script, { mode: 0o755 });
}

fs.mkdirSync(LINKS);
visit(PACKAGES);
redirect(PACKAGES);
for (const name of PROGRAMS) {
  const program = programOf(name, folder || ".");
  if (program) addProgram(name, program);
}
for (const [name, file] of Object.entries(programs)) {
  // A member's file need not be executable, and must not take the place of the system's programs.
  if (spawnSync("sh", ["-c", `command -v ${name}`]).status !== 0) {
    addProgram(name, "node", path.join(TREE, file));
  }
}
