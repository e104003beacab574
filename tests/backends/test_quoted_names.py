import pytest

from stress_stack.backends.quoted_names import mentions


def read(text):
    return mentions({"file": text.encode()}, "file")


@pytest.mark.parametrize(
    ("text", "imports"),
    [
        ("import a.b\n    from c import (d,\n e)  # f", {"a", "a/b", "c", "c/d", "c/e"}),
        ("const a = require('./x/a.js'); import('b'); my_import('c')", {"x/a", "b"}),
        ('#include <x/a.h>\n#[path = "b.rs"]', {"x/a", "b"}),
        ('import (\n\t"x/a"\n\tb "x/b"\n)', {"x/a", "x/b"}),
        ("pub use a::{b, c};\nfn f() { d::e::g() }", {"a", "b", "c", "d", "e"}),
    ],
)
def test_imports_are_found_from_the_first_line_on(text, imports):
    assert {"/".join(name) for name in read(text)[0].imports} == imports


def test_strings_are_those_without_a_space():
    assert read("//go:embed a.txt b\nf(\"c/d\", 'e f')")[0].strings == {"a.txt", "b", "c/d"}


def test_a_module_of_tests_is_read_apart():
    code, tests = read('const A: &str = "a";\n#[cfg(test)]\nmod tests {\n    f("b")\n}')
    assert (code.strings, tests.strings) == ({"a"}, {"b"})
