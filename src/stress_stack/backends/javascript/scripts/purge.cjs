// Replaces each installed release of the project, which would give its answers away.
"use strict";
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const { own } = require("./project.json");

function nameOf(folder) {
  try {
    return JSON.parse(fs.readFileSync(path.join(folder, "package.json"))).name;
  } catch {
    return undefined;
  }
}

function* copiesIn(folder, isInstalled) {
  for (const entry of fs.readdirSync(folder, { withFileTypes: true })) {
    const place = path.join(folder, entry.name);
    if (!entry.isDirectory()) continue;
    if (isInstalled && Object.hasOwn(own, nameOf(place) ?? "")) yield place;
    else yield* copiesIn(place, isInstalled || entry.name === "node_modules");
  }
}

function exportedNames(copy) {
  const name = JSON.stringify(copy.split("/node_modules/").at(-1));
  const code = `console.log(Object.keys(await import(${name})).join(" ")); process.exit()`;
  const options = { cwd: copy, encoding: "utf8", timeout: 60_000 };
  const { stdout } = spawnSync(process.execPath, ["--input-type=module", "-e", code], options);
  return stdout
    .trim()
    .split(" ")
    .filter((key) => /^[A-Za-z_$][\w$]*$/.test(key) && key !== "default");
}

/** A package that can be imported, and fails only if it is used. */
function standIn(copy) {
  const { name, version } = JSON.parse(fs.readFileSync(path.join(copy, "package.json")));
  const names = exportedNames(copy);
  const message = `The installed ${name} was removed, because it is the project under test.`;
  const exports = {
    ".": { import: "./index.mjs", default: "./index.cjs" },
    "./package.json": "./package.json",
    "./*": "./index.cjs",
  };
  return {
    "package.json": JSON.stringify({ name, version, main: "index.cjs", exports }),
    "index.cjs": `const removed = () => function () { throw new Error(${JSON.stringify(message)}); };
module.exports = removed();
for (const key of ${JSON.stringify(names)}) Reflect.set(module.exports, key, removed());
`,
    "index.mjs": `import removed from "./index.cjs";
export { removed as default${names.map((key) => `, removed as ${key}`).join("")} };
`,
  };
}

function isWritable(folder) {
  try {
    fs.accessSync(folder, fs.constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

// In an image, npm and yarn have copies too. A host's are read-only, and hidden from tests.
const global = path.resolve(fs.realpathSync(process.execPath), "../../lib/node_modules");
const copies = [...copiesIn("/opt/env/packages", false)];
if (isWritable(global)) copies.push(...copiesIn(global, true));
for (const copy of copies) {
  const folder = own[nameOf(copy)];
  const files = folder === null ? standIn(copy) : undefined;
  fs.rmSync(copy, { recursive: true });
  if (!files) fs.symlinkSync(path.join("/testbed", folder), copy);
  else {
    fs.mkdirSync(copy);
    for (const [name, text] of Object.entries(files)) fs.writeFileSync(path.join(copy, name), text);
  }
}
