import pytest

from stress_stack.backends.language import language
from stress_stack.domain.files import Layout
from stress_stack.store.objects import Objects
from stress_stack.tasks.dependencies import declaring_files, new_libraries
from support.gate_inputs import tree

CHANGES = {
    "python": (
        {"pyproject.toml": '[project]\ndescription = "A json shop"\n', "shop.py": ""},
        {
            "pyproject.toml": '[project]\ndependencies = ["PyYAML>=6", "json"]\n',
            "shop.py": '"""\nfrom A to B\n"""\nimport json\nimport yaml\n',
        },
        "PyYAML",
    ),
    "go": (
        {"go.mod": "module example.com/shop\n", "shop.go": "package shop\n"},
        {
            "go.mod": "module example.com/shop\n\nrequire (\n\texample.com/money v1.2.0\n)\n",
            "go.sum": "example.com/money v1.2.0 h1:x\n",
            "shop.go": 'package shop\n\nimport (\n\t"fmt"\n\t"example.com/money/cents"\n)\n',
        },
        "example.com/money",
    ),
    "rust": (
        {"Cargo.toml": "[dependencies]\n", "src/lib.rs": ""},
        {
            "Cargo.toml": '[dependencies]\nsmall-money = "1"\n',
            "src/lib.rs": "use small_money::Cents;\nuse std::fmt;\n",
        },
        "small-money",
    ),
    "javascript": (
        {"package.json": "{}", "shop.js": ""},
        {
            "package.json": '{"dependencies": {"@shop/money": "^1.0.0"}}',
            "shop.js": 'import { cents } from "@shop/money";\nimport tax from "./tax";\n',
        },
        "@shop/money",
    ),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_new_library_is_found_with_the_files_that_declare_it(tmp_path, name):
    old, new, library = CHANGES[name]
    backend, objects = language(name), Objects(tmp_path)
    before, after = tree(objects, old), tree(objects, new)
    assert new_libraries(backend, Layout(backend.suffixes), before, after) == [library]
    manifests = [path for path in sorted(new) if not path.endswith(backend.suffixes)]
    assert sorted(declaring_files(backend, before, after, [library])) == manifests


def test_a_library_that_other_code_already_imports_is_not_new(tmp_path):
    old, new, _ = CHANGES["python"]
    backend, objects, other = language("python"), Objects(tmp_path), {"other.py": "import yaml\n"}
    trees = tree(objects, old | other), tree(objects, new | other)
    assert new_libraries(backend, Layout(backend.suffixes), *trees) == []
