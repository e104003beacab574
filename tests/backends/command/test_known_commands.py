"""Projects whose files make their test command plain: `init` writes it, and it runs."""

from xml.etree import ElementTree

import pytest

from support.product import cli
from support.repos import Repo

AVA = {
    "package.json": """
        {"name": "shop", "type": "module", "scripts": {"test": "xo && c8 ava --verbose"},
         "devDependencies": {"ava": "6.1.3"}}
    """,
    "index.js": "export const total = () => 1;\n",
    "test.js": """
        import test from 'ava';
        import {total} from './index.js';

        test('is one', t => {
          t.is(total(), 1);
        });
        test('is not negative', t => t.true(total() > 0));
        test('is two', t => t.is(total(), 2));
    """,
}
MESON = {
    "meson.build": """
        project('shop', 'c')
        foreach name : ['one', 'positive', 'two']
          test(name, executable(name, 'src/total.c', 'tests/test_' + name + '.c'))
        endforeach
    """,
    "src/total.c": "int total(void) { return 1; }\n",
    **{
        f"tests/test_{name}.c": f"int total(void);\nint main(void) {{ return !(total() {c}); }}\n"
        for name, c in (("one", "== 1"), ("positive", "> 0"), ("two", "== 2"))
    },
}
PROVE = {
    "lib/Shop.pm": "package Shop;\nsub total { 1 }\n1;\n",
    "t/one.t": "use Test::More;\nuse Shop;\nis(Shop::total(), 1, 'is one');\ndone_testing;\n",
    "t/two.t": "use Test::More;\ndie 'early';\nok(1, 'never run');\ndone_testing;\n",
}
BATS = {
    "shop.sh": "total() { echo 1; }\n",
    "test/shop.bats": """
        setup() { . ./shop.sh; }
        @test "is one" { [ "$(total)" = 1 ]; }
        @test "is not negative" { [ "$(total)" -gt 0 ]; }
        @test "is two" { [ "$(total)" = 2 ]; }
    """,
}


@pytest.mark.parametrize(
    ("files", "command", "failing"),
    [
        (AVA, "npx ava --tap", "test.js"),
        (MESON, "meson test", "tests/test_two.c"),
        (PROVE, "prove ", "t/two.t"),
        (BATS, "bats ", "test/shop.bats"),
    ],
    ids=["ava", "meson", "prove", "bats"],
)
def test_init_writes_the_command_and_each_result_is_traced_to_its_file(
    tmp_path, files, command, failing
):
    repo = Repo(tmp_path / "shop")
    repo.commit("Start", files)
    cli("init", cwd=repo.root)
    assert command in (repo.root / "stress.yaml").read_text()
    counts = cli("container", "--json", cwd=repo.root).json["tests"]
    assert (counts["passed"], counts["failed"]) == (2, 1)
    results = ElementTree.parse(repo.root / ".stress_stack/container/first.xml")
    assert [case.get("classname") for case in results.iterfind(".//*[failure]")] == [failing]


def test_with_no_spec_the_command_is_used_and_told(tmp_path):
    repo = Repo(tmp_path / "shop")
    repo.commit("Start", PROVE)
    assert "are run with `prove" in cli("container", "--json", cwd=repo.root).json["notes"][0]
