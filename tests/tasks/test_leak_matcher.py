"""Which files give a fix away."""

import pytest

from stress_stack.backends.language import language
from stress_stack.domain.files import Layout
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Tree
from stress_stack.tasks.code_change import Fix
from stress_stack.tasks.leak_matcher import LeakMatcher

CODE = b"def first_of_the_items(items):\n    if not items:\n        %s\n    return items[0]\n"


@pytest.mark.parametrize(
    ("path", "content", "leaks"),
    [
        ("site/pkg/core.py", CODE % b"return None" + b"# a later release\n", True),
        ("site/other/core.py", b"def unrelated():\n    return None\n", False),
    ],
)
def test_a_namesake_with_a_short_line_must_be_the_same_file(tmp_path, path, content, leaks):
    objects = Objects(tmp_path)
    sides = (Tree.of(objects, {"pkg/core.py": CODE % line}) for line in (b"pass", b"return None"))
    matcher = LeakMatcher(Fix.between(language("python").syntax, *sides, Layout((".py",))))
    assert matcher.is_copied_in(path, {line for line in matcher.sought if line in content}) is leaks


@pytest.mark.parametrize(("shown", "twin"), [(3, "core.py"), (1, None)])
def test_a_comment_that_spells_out_the_body_is_a_copy(tmp_path, shown, twin):
    body = [b"    a = x + 1\n", b"    b = a * 2\n", b"    return b\n"]
    head = b"".join(b"#" + line for line in body[:shown]) + b"def f(x):\n"
    texts = (head + b"    raise NotImplementedError\n", head + b"".join(body))
    sides = (Tree.of(Objects(tmp_path), {"core.py": text}) for text in texts)
    matcher = LeakMatcher(Fix.between(language("python").syntax, *sides, Layout((".py",))))
    assert matcher.twin_in_fixed_file() == twin


def test_another_projects_version_number_is_no_leak(tmp_path):
    objects, text = Objects(tmp_path), b'VERSION = "0.%d.0"\n'
    sides = (Tree.of(objects, {"pkg/version.py": text % minor}) for minor in (2, 3))
    matcher = LeakMatcher(Fix.between(language("python").syntax, *sides, Layout((".py",))))
    assert matcher.lines and not matcher.is_copied_in("site/other/version.py", matcher.lines)
