"""Reduce a set of files: run the passes from whole files down to bytes, until none gains."""

import re
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from stress_stack.hunt.generation.grammar import InputGrammar
from stress_stack.hunt.generation.outline import OutlineNode
from stress_stack.hunt.reduction import fallback_trees, passes
from stress_stack.hunt.reduction.passes import Change, TextDraft, TreePruner
from stress_stack.hunt.reduction.search import (
    Files,
    Oracle,
    OracleSearch,
    OutOfBudget,
    Reduction,
    ReductionBudget,
)

_UNLIMITED = ReductionBudget()
_LONGEST_PARSED = 2**16


def reduce(
    files: Files,
    oracle: Oracle,
    *,
    grammar: InputGrammar | None = None,
    tree: OutlineNode | None = None,
    syntax: str = "auto",
    keep_valid: bool = False,
    jobs: int = 1,
    budget: ReductionBudget = _UNLIMITED,
    progress: Callable[[Reduction], None] | None = None,
) -> Reduction:
    """The smallest files found for which `oracle` holds, as it is taken to for `files`.

    The oracle is called from `jobs` threads, and never twice with the same files. `tree` is that
    of a sample, if it is the one file. With `keep_valid`, only what `grammar` accepts is tried.
    `progress` is told of each gain.
    """
    syntaxes = {name: fallback_trees.syntax_for(name, syntax) for name in files}
    pool = ThreadPoolExecutor(jobs)
    search = OracleSearch(dict(sorted(files.items())), oracle, pool, jobs, budget, progress)
    texts = [
        _Text(search, name, grammar, tree if len(files) == 1 else None, syntaxes[name], keep_valid)
        for name in search.files
    ]
    is_finished = False
    try:
        with suppress(OutOfBudget):
            _run(search, texts)
            is_finished = True
    finally:
        # Ctrl-C does not wait for the runs that are under way.
        pool.shutdown(wait=not isinstance(sys.exception(), KeyboardInterrupt))
    return search.result(finished=is_finished)


class _Text:
    def __init__(
        self,
        search: OracleSearch,
        name: str,
        grammar: InputGrammar | None,
        tree: OutlineNode | None,
        syntax: str | None,
        keep_valid: bool,
    ) -> None:
        def render(data: bytes) -> Files | None:
            if keep_valid and grammar and not grammar.accepts(data.decode(errors="replace")):
                return None
            return {**search.files, name: data}

        self.name, self.draft = name, TextDraft(search, search.files[name], render)
        self._grammar, self._tree, self._syntax = grammar, tree, syntax

    def structure(self) -> None:
        data = self.draft.data
        tree, self._tree = self._tree, None
        if not tree and self._grammar and len(data) <= _LONGEST_PARSED:
            text = data.decode(errors="replace")
            tree = self._grammar.tree_of(text) if text.encode() == data else None
        if not tree and fallback_trees.is_binary(data):
            tree = fallback_trees.flat(re.finditer(fallback_trees.CHARACTER, data), 0, len(data))
            TreePruner(self.draft, is_text=False).prune(tree)
            return
        if not tree and self._syntax:
            tree = fallback_trees.by_syntax(data, self._syntax)
        TreePruner(self.draft).prune(tree or fallback_trees.by_indentation(data))

    def brackets(self) -> None:
        TreePruner(self.draft).prune(fallback_trees.by_brackets(self.draft.data))

    def spelling(self) -> None:
        TreePruner(self.draft, is_text=False).prune(fallback_trees.by_characters(self.draft.data))


def _swept(changes: Callable[[bytes], Iterable[tuple[int, Change]]]) -> Callable[[_Text], None]:
    return lambda text: text.draft.sweep(changes)


_TIERS = (
    (_Text.structure, _swept(passes.drop_spaces), _Text.brackets),
    (
        _swept(passes.drop_block_heads),
        _swept(passes.drop_columns),
        _swept(passes.rename_words),
        _Text.spelling,
        _swept(passes.plain_characters),
    ),
    (_swept(passes.drop_token_runs), _swept(passes.drop_repeated_tokens), _swept(passes.drop_ends)),
    (_swept(passes.plain_words), _swept(passes.drop_pairs)),
    (_Text.structure, _Text.brackets, _swept(passes.drop_characters)),
)


def _run(search: OracleSearch, texts: list[_Text]) -> None:
    """A tier runs only while those before it gain nothing. The last one skips nothing."""
    tier = 0
    while tier < len(_TIERS):
        before = search.files
        if tier == 0:
            _drop_files(search)
        texts = [text for text in texts if text.name in search.files]
        for reduction in _TIERS[tier]:
            for text in texts:
                text.draft.is_thorough = tier == len(_TIERS) - 1
                reduction(text)
        tier = tier + 1 if search.files is before else 0


def _drop_files(search: OracleSearch) -> None:
    """As a text with a line for each file. One always stays."""
    names = list(search.files)

    def render(data: bytes) -> Files | None:
        return {names[int(line)]: search.files[names[int(line)]] for line in data.split()} or None

    listing = b"".join(b"%d\n" % number for number in range(len(names)))
    root = fallback_trees.flat(re.finditer(rb".+\n", listing), 0, len(listing))
    draft = TextDraft(search, listing, render)
    draft.is_thorough = True
    TreePruner(draft, is_text=False).prune(root)
