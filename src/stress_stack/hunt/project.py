"""Which language and which project of a repository a hunt is about."""

import re
from pathlib import Path

from stress_stack.backends.build_tool import Project
from stress_stack.backends.language import Language, language, language_of, languages
from stress_stack.backends.language_choice import layout_or_bare, main_language, ranked_languages
from stress_stack.domain.errors import InputError
from stress_stack.domain.files import Layout
from stress_stack.domain.prose import quote
from stress_stack.environment.target import TargetCommit
from stress_stack.spec.hunt_keys import CALLABLE, Command, HuntKeys, HuntVariant
from stress_stack.spec.loader import LoadedSpec
from stress_stack.store.trees import Tree


def with_variants(hunt: HuntKeys) -> list[HuntKeys | HuntVariant]:
    return [hunt, *hunt.variants.values()]


def detect_project(
    loaded: LoadedSpec, source: TargetCommit, hunt: HuntKeys
) -> tuple[Language, Layout, Project | None]:
    """The project is None if its back end can't lock it, as for a Makefile."""
    wanted, folder = loaded.spec.target.language, source.choices.project
    chosen = language("python")
    if call := next(filter(None, (each.call for each in with_variants(hunt))), None):
        chosen = _language_of_call(call, source.tree, folder)
        needs_python = hunt.round_trip or hunt.arguments or (hunt.call and hunt.compare)
        if needs_python and chosen.name != "python":
            raise InputError("Beside `call`, `arguments`, `compare` and `round_trip` need Python.")
    else:
        try:
            chosen = main_language(_without_generator(source.tree, hunt.generator), folder, wanted)
        except InputError:
            if wanted:
                raise
    try:
        layout = source.choices.layout(chosen.build_tool, source.tree)
        return chosen, layout, chosen.build_tool.detect(source.tree, layout)
    except InputError:
        return chosen, layout_or_bare(chosen, source.tree, folder), None


def _language_of_call(call: str, tree: Tree, folder: str | None) -> Language:
    """That of its file, or the first that has such a function. Else it is an installed one."""
    place = call.partition(":")[0]
    if place in tree and (named := language_of(place)):
        if named.fuzzer:
            return named
        raise InputError(
            f"call: there is no fuzzing engine for {named.shown_name}.",
            "Give a `grammar` or a `generator`, and a command in `run`.",
        )
    is_python = re.fullmatch(CALLABLE, call)
    module = place.partition(".")[0]
    if is_python and any(re.search(rf"(^|/){module}(/.*)?\.py$", path) for path in tree):
        return language("python")
    ranked = (language(name) for name in ranked_languages(tree, folder) if name in languages())
    native = [each for each in ranked if each.fuzzer and each.name != "python"]
    for each in native:
        if each.fuzzer and each.fuzzer.find(call, tree, layout_or_bare(each, tree, folder)):
            return each
    if not (is_python or native):
        raise InputError(f"call: {quote(call)} is neither module:function nor file:function.")
    return language("python") if is_python else native[0]


def _without_generator(tree: Tree, generator: Command) -> Tree:
    """A generator in Python must not make a lone C file look like a Python project."""
    words = {Path(word).name for word in " ".join(generator).split()}
    return tree.edit({path: None for path in tree if Path(path).name in words})
