from stress_stack.backends.language import language
from stress_stack.domain.files import Layout
from stress_stack.store.objects import Objects
from stress_stack.tasks.code_change import Fix
from support.gate_inputs import tree

BEFORE = """
    export function name(parts) {
      const first = clean(parts[0],'-')
      const last = clean(parts[1], '-')
      return first + last
    }
"""
AFTER = """
    export function name(parts) {
      const first = clean(parts[0], "-");
      const last = clean(parts[1], "-");
      return last + first;
    }
"""


def test_lines_that_are_only_restyled_add_nothing_to_the_size(tmp_path):
    objects = Objects(tmp_path)
    javascript = language("javascript")
    sides = (tree(objects, {"name.js": text}) for text in (BEFORE, AFTER))
    assert Fix.between(javascript.syntax, *sides, Layout(javascript.suffixes)).lines == 1
