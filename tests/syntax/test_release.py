"""A syntax tree's memory is hidden from Python's collector, so no cycle may hold one."""

import gc

import pytest
from tree_sitter import Node, Tree

from stress_stack.backends.language import language
from stress_stack.domain.files import Layout

MORE_THAN_A_CACHE_HOLDS = 300
SOURCES = {
    "python": (".py", "class A{n}:\n    def f(self, x):\n        y = x\n        self.f(y)\n"),
    "go": (".go", "package a\ntype A{n} int\nfunc (a A{n}) f(x int) {{ y := x; a.f(y) }}\n"),
    "rust": (".rs", "struct A{n}; impl A{n} {{ fn f(&self, x: u8) {{ self.f(x) }} }}\n"),
    "javascript": (".js", "class A{n} {{ f(x) {{ const y = x; this.f(y) }} }}\n"),
    "cpp": (".cpp", "struct A{n} {{ void f(int x) {{ int y = x; f(y); }} }};\n"),
}


@pytest.fixture
def garbage():
    """What only the collector would have freed."""

    def collect():
        gc.collect()
        return gc.garbage

    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    yield collect
    gc.set_debug(0)
    gc.garbage.clear()


@pytest.mark.parametrize("name", SOURCES)
def test_a_graph_leaves_no_syntax_tree_to_the_collector(name, garbage):
    suffix, text = SOURCES[name]
    files = {f"a{n}{suffix}": text.format(n=n).encode() for n in range(MORE_THAN_A_CACHE_HOLDS)}
    graph = language(name).syntax.graph(files, Layout((suffix,)))
    assert len(graph.edges) >= len(files)
    holders = {
        type(holder).__name__
        for holder in garbage()
        if any(isinstance(held, Node | Tree) for held in gc.get_referents(holder))
    }
    assert not holders
