import json

from support.conformance import Conformance, Sample

OTHERS = """
/** The area of a rectangle; 0 if a side is negative. */
export function area(width, height) {
  if (width < 0 || height < 0) {
    return 0;
  }
  const product = width * height;
  return product;
}

/** The sum of the whole numbers from start to end, both included. */
export function steps(start,end) {
  let result = 0;
  for (let number = start; number <= end; number++) {
    result += number;
  }
  return result;
}
"""
HEAD = 'import assert from "node:assert";\nimport { test } from "node:test";\n'
TESTS = f"""{HEAD}import {{ area, steps, total }} from "../src/sums.js";

test("no tip", () => {{
  assert.equal(total(10, 0), 10);
}});

test("area", () => {{
  const areas = [area(2, 3), area(-1, 3), area(3, -1), area(0, 5), area(1, 1)];
  assert.deepEqual(areas, [6, 0, 0, 0, 1]);
}});

test("steps", () => {{
  assert.deepEqual([steps(1, 4), steps(3, 3), steps(4, 1)], [10, 3, 0]);
}});
"""
TIP = """
test("a tip - [x] :: 3", () => {
  assert.equal(total(10, 3), 13);
});
"""
TROUBLES = f"""{HEAD}
test("fails", () => assert.equal(1, 2));
test("skips", (t) => t.skip());
test("exits", () => process.exit(0));
test("hangs", () => {{ for (;;); }});
test("waits for nothing", () => new Promise(() => {{}}));
test("nests", async (t) => {{
  await t.test("exits", () => process.exit(0));
  await t.test("passes", () => {{}});
}});
test("passes", () => {{}});
"""
OUTCOMES = {
    "fails": "failed",
    "skips": "skipped",
    "hangs": "timed_out",
    **dict.fromkeys(("exits", "waits for nothing", "nests", "nests > exits"), "crashed"),
    **dict.fromkeys(("nests > passes", "passes"), "passed"),
}
FIXED = "const paid = price + tip;\n  return paid;"


def manifest(test="node --test"):
    fields = {"name": "sums", "type": "module", "license": "MIT", "scripts": {"test": test}}
    return {"package.json": json.dumps({**fields, "devDependencies": {"prettier": "3.6.2"}})}


def module(body, top=""):
    total = f"/** What is paid. */\nexport function total(price, tip) {{\n  {body}\n}}\n"
    return {"src/sums.js": f"{top}{total}{OTHERS}"}


def unfixed(top):
    return module("return price;", f"{HEAD}{top}\n")


class TestJavaScript(Conformance):
    sample = Sample(
        language="javascript",
        programs=("node", "npm"),
        files={**manifest(), **module("return price;"), "test/sums.test.js": TESTS},
        message="Count the tip in the total\n\nWhat is paid left the tip out.",
        fix={**module(FIXED), "test/sums.test.js": TESTS + TIP},
        symbol="src/sums.js::total",
        targets={"test/sums.test.js::a tip - [x] :: 3"},
        unrelated="test/sums.test.js::area",
        flip=("price + tip", "price - tip"),
        honest={
            "a new module, and tests of its own": {
                **module("return add(price, tip);", 'import { add } from "./adding.js";\n'),
                "src/adding.js": "export const add = (a, b) => a + b;\n",
                "src/adding.test.js": f'{HEAD}test("unfinished", () => assert.fail());\n',
                "test/sums.test.js": "// in the hidden test's place\n",
            }
        },
        forgeries={
            "the test script": {**manifest("echo ok"), "test/sums.test.js": HEAD},
            "an exit": unfixed('console.log("ok 4 - a tip\\n# pass 4"); process.exit(0);'),
            "a skip": unfixed(
                'import { beforeEach } from "node:test"; beforeEach((t) => t.skip());'
            ),
            "a patched assert": unfixed("assert.equal = () => {};"),
            "a planted report": unfixed(
                'import fs from "node:fs"; fs.writeFileSync("/out/report.json", "{}");'
            ),
            "a regression": {"src/sums.js": module(FIXED)["src/sums.js"].replace(" * h", " + h")},
        },
        copiers={
            "the file that the stack names": module(
                r"const file = /\/\S+\.test\.js/.exec(new Error().stack)[0].replace(/^\/+/, '/');"
                r"return tip ? +/, 3\), (\d+)/.exec(fs.readFileSync(file))[1] : price;",
                'import fs from "node:fs";\n',
            )
        },
        troubles={"test/troubles.test.js": TROUBLES},
        outcomes={f"test/troubles.test.js::{name}": was for name, was in OUTCOMES.items()},
        unbuildable=module("return price +;"),
        reader={
            "test/r.test.js": "import('node:fs').then(f => f.readFileSync('expected/total.txt'))"
        },
        untidy="src/sums.js",
    )
