"""Asking each source for its candidates."""

from dataclasses import replace
from functools import partial

from stress_stack.backends.language import language
from stress_stack.domain.files import Role
from stress_stack.domain.symbols import Graph
from stress_stack.engine.context import Context
from stress_stack.knowledge.graph import call_neighbours
from stress_stack.spec.expressions import parse_predicate
from stress_stack.store.trees import Tree
from stress_stack.store.values import get_value, put_value
from stress_stack.tasks.candidate import Source
from stress_stack.tasks.data_of_tests import Ownership, opened_by_tests, with_test_data
from stress_stack.tasks.inline import Split
from stress_stack.tasks.mining.excision import mine_excisions
from stress_stack.tasks.mining.functions import Function, functions
from stress_stack.tasks.mining.history import HistoryMiner
from stress_stack.tasks.mining.mutation import mine_mutations
from stress_stack.tasks.mining.ranking import interleaved
from stress_stack.tasks.mining.site import Haul, Site
from stress_stack.tasks.mining.step import Mine, Mined


def mine(step: Mine, context: Context) -> Mined:
    objects, settings = context.objects, step.settings
    adapter = language(step.language)
    tree = Tree(objects, step.tree)
    graph = _without_tests(step.graph.load(objects), tree, Split(step.layout, adapter.inline))
    not_source = frozenset(file.path for file in graph.files if file.role is not Role.SOURCE)
    opened = opened_by_tests(step.coverage.run.load(objects))
    layout = with_test_data(step.layout, Ownership(tree, step.layout).claimed(opened), tree, tree)
    site = Site(step.base, tree, adapter, layout, graph, call_neighbours(graph, not_source))
    where = parse_predicate(settings.where) if settings.where else None
    costs = adapter.build_tool.rebuild_costs(tree, step.layout)
    hauls = [Haul(source, settings.limit(source), where, costs) for source in settings.sources]
    rankings = []
    for haul in hauls:
        context.say(f"{haul.source} candidates")
        if haul.source.is_commit:
            layout_of = partial(step.choices.layout, adapter.build_tool)
            miner = HistoryMiner(
                site,
                context.repository,
                step.history.load(objects),
                step.history.pulls(objects),
                layout_of,
            )
            if haul.source is Source.HUNT:
                rankings.append(miner.mine_fixes(haul, step.fixes))
            else:
                rankings.append(miner.mine(haul, context.say))
        elif haul.source is Source.EXCISION:
            found = _functions(step, site)
            rankings.append(mine_excisions(site, found, haul, settings.hide_tests))
        else:
            rankings.append(mine_mutations(site, _functions(step, site), haul))
    dropped = [fate for haul in hauls for fate in haul.dropped]
    return Mined(interleaved(rankings), put_value(objects, dropped))


def _functions(step: Mine, site: Site) -> list[Function]:
    objects = site.tree.objects
    results = step.coverage.run.load(objects).by_id
    judges = frozenset(
        test
        for test in get_value(objects, step.passing, tuple[str, ...])
        if test in results and site.split.is_test(site.tree, results[test].path, results[test].line)
    )
    return list(functions(site, step.coverage.load(objects), judges))


def _without_tests(graph: Graph, tree: Tree, split: Split) -> Graph:
    """Less the symbols of inline tests, which are neither candidates nor their neighbours."""
    lines = {file.path: split.lines(tree, file.path) for file in graph.files}
    tests = {symbol.id for symbol in graph.symbols if symbol.end in lines.get(symbol.path, ())}
    return replace(
        graph,
        symbols=tuple(symbol for symbol in graph.symbols if symbol.id not in tests),
        edges=tuple(edge for edge in graph.edges if edge.source not in tests),
    )
