// Runs scripts and programs as pnpm, Yarn or npm would. The real ones can't be used on a tree whose
// packages are read-only links: they check the install first, and may try to download themselves.
// Usage: node run-scripts.cjs MANAGER ARGUMENTS...
"use strict";
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const { members } = require("/opt/env/project.json");

const TREE = "/testbed";
const SECTIONS = ["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"];
const INSTALLS = ["install", "i", "ci", "add", "remove", "update", "dlx"];
const [manager, ...words] = process.argv.slice(2);

function packageAt(folder) {
  const file = path.join(folder, "package.json");
  if (!fs.existsSync(file)) return folder === "/" ? { folder } : packageAt(path.dirname(folder));
  return { ...JSON.parse(fs.readFileSync(file, "utf8")), folder };
}

const workspace = Object.keys(members)
  .map((folder) => path.join(TREE, folder))
  .filter((folder) => fs.existsSync(path.join(folder, "package.json")))
  .map(packageAt);

/** The packages, each after the members that it needs. */
function withNeeds(packages, seen = new Set()) {
  return packages.flatMap((each) => {
    if (seen.has(each)) return [];
    seen.add(each);
    const needs = workspace.filter(({ name }) => SECTIONS.some((key) => each[key]?.[name]));
    return [...withNeeds(needs, seen), each];
  });
}

function matching(filter) {
  const [, glob, onlyNeeds, needs] = /^(?:\.\.\.)?\{?(.*?)\}?(\^)?(\.\.\.)?$/.exec(filter);
  const source = (text) => text.replace(/[.+?^${}()|[\]\\]/g, "\\$&").replace(/\*+/g, ".*");
  const name = new RegExp(`^(@[^/]+/)?${source(glob)}$`);
  const place = new RegExp(`^${source(path.resolve(glob))}$`);
  const found = workspace.filter((each) => name.test(each.name) || place.test(each.folder));
  return needs ? withNeeds(found).filter((each) => !onlyNeeds || !found.includes(each)) : found;
}

function selected(filters) {
  const wanted = filters.filter((filter) => !filter.startsWith("!"));
  const unwanted = filters.filter((f) => f.startsWith("!")).flatMap((f) => matching(f.slice(1)));
  const chosen = wanted.length > 0 ? wanted.flatMap(matching) : workspace;
  return withNeeds(chosen).filter((each) => chosen.includes(each) && !unwanted.includes(each));
}

/** Takes the manager's own options off the front of `words`. */
function readOptions() {
  const options = { filters: [], isRecursive: false, isProgram: manager === "npx" };
  while (words.length > 0) {
    const [word, attached] = words[0].split(/=(.*)/);
    const take = () => (words.shift(), attached ?? words.shift());
    if (["--filter", "-F", "--workspace", "workspace"].includes(word)) options.filters.push(take());
    else if (["-C", "--dir", "--cwd", "--prefix"].includes(word)) process.chdir(take());
    else if (["-r", "--recursive", "--workspaces", "workspaces", "foreach"].includes(word)) {
      options.isRecursive = Boolean(words.shift());
    } else if (word === "exec") options.isProgram = Boolean(words.shift());
    else if (["run", "run-script"].includes(word) || word.startsWith("-")) words.shift();
    else break;
  }
  return options;
}

function shell(each, script, text, values) {
  const programs = [];
  for (let folder = each.folder; folder !== "/"; folder = path.dirname(folder)) {
    programs.push(path.join(folder, "node_modules/.bin"));
  }
  const env = {
    ...process.env,
    PATH: [...programs, process.env.PATH].join(":"),
    INIT_CWD: process.cwd(),
    npm_execpath: path.join(__dirname, manager),
    npm_lifecycle_event: script,
    npm_package_name: each.name ?? "",
    npm_package_version: each.version ?? "",
  };
  const argv = ["-c", values.length > 0 ? `${text} "$@"` : text, "sh", ...values];
  const { status } = spawnSync("sh", argv, { cwd: each.folder, env, stdio: "inherit" });
  if (status !== 0) process.exit(status ?? 1);
}

function run(each, { isProgram }, isOneOfMany) {
  const [name, ...rest] = words;
  const scripts = isProgram ? {} : (each.scripts ?? {});
  if (Object.hasOwn(scripts, name)) {
    for (const script of [`pre${name}`, name, `post${name}`].filter((key) => scripts[key])) {
      shell(each, script, scripts[script], script === name ? rest.slice(rest[0] === "--") : []);
    }
  } else if (isProgram || !isOneOfMany) shell(each, "", "", words);
}

const options = readOptions();
if (words.length === 0 || INSTALLS.includes(words[0])) {
  console.error(
    `Here ${manager} only runs scripts and programs. The packages are installed already.`,
  );
  process.exit(Number(words.slice(1).some((word) => !word.startsWith("-"))));
}
const isForMany = options.isRecursive || options.filters.length > 0;
const packages = isForMany ? selected(options.filters) : [packageAt(process.cwd())];
for (const each of packages) run(each, options, packages.length > 1);
