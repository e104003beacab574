"""Which of a repository's projects its tasks come from, and why the others are left."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from posixpath import basename, dirname

from stress_stack.backends.build_tool import CommonFact, TestCommand
from stress_stack.backends.known_commands import known_command
from stress_stack.backends.language import Language, language, languages, with_command
from stress_stack.backends.language_choice import named_language, ranked_languages, unknown_language
from stress_stack.domain.errors import InputError
from stress_stack.domain.files import Role, is_under
from stress_stack.domain.prose import listed
from stress_stack.environment.detection import DetectedProject, LayoutChoices, detect_project
from stress_stack.store.store import Results
from stress_stack.store.trees import Tree

_WORTH_A_NOTE = 5
_NO_TESTS = "it has no tests"
_NO_BACK_END = "it has no back end"
_SCRIPTS = "shell", _NO_BACK_END
_GIVE_COMMAND = (
    "Give its test command in stages.container.command, and the files in which that leaves "
    "JUnit XML or TAP in stages.container.junit."
)


@dataclass(frozen=True)
class ChosenProject:
    language: Language
    choices: LayoutChoices
    """The spec's, with the test command if one was detected."""
    detected: DetectedProject
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Option:
    """The main project in one language."""

    name: str
    found: ChosenProject | InputError
    obstacle: str = ""
    """Why it can't be tested, if it can't."""

    def __str__(self) -> str:
        root = self.found.detected.layout.root if isinstance(self.found, ChosenProject) else ""
        place = f"the {self.name} code" + (f" in {root}/" if root else "")
        return f"{place} ({self.obstacle})" if self.obstacle else place


def choose_project(
    results: Results, tree: Tree, choices: LayoutChoices, wanted: str | None
) -> ChosenProject:
    """The likeliest one that can be tested. `wanted` is `target.language`."""
    folder = choices.project
    named = named_language(tree, folder, wanted) if wanted else None
    if choices.command:
        return _detected(results, tree, choices, with_command(named or _tested(tree, choices)))
    counts = {named: 0} if named else ranked_languages(tree, folder)
    if not counts:
        suffix = unknown_language(tree, folder)
        raise InputError(
            f"The repository has no code in a supported language ({', '.join(languages())}).",
            f"Its files end in {suffix}. {_GIVE_COMMAND}"
            if suffix
            else "Commit its code and tests first.",
        )
    options: list[_Option] = []
    for name, count in counts.items():
        if count >= _WORTH_A_NOTE or all(option.obstacle for option in options):
            options.append(_examine(results, tree, choices, name))
    # Any project may have some shell scripts, which are then not worth a word.
    options = [each for each in options if (each.name, each.obstacle) != _SCRIPTS] or options
    best = min(options, key=lambda option: bool(option.obstacle))
    if isinstance(best.found, InputError):
        raise best.found
    left = [
        str(each) for each in options if each is not best and counts[each.name] >= _WORTH_A_NOTE
    ]
    left += () if folder else _namesakes(tree, best.found)
    notes = [*best.found.notes]
    if left:
        notes.append(
            f"Tasks come from {replace(best, obstacle='')}. Left out: {listed(left, 6)}. "
            "To take another, set target.language or target.project; for several, `targets`."
        )
    return replace(best.found, notes=tuple(notes))


def has_tests(tree: Tree, chosen: Language, detected: DetectedProject) -> bool:
    code, layout = [path for path in tree if path.endswith(chosen.suffixes)], detected.layout
    if layout.suite_paths or Role.TEST in map(layout.role, code):
        return True
    return chosen.inline is not None and any(chosen.inline.parts(tree[path]) for path in code)


def _examine(results: Results, tree: Tree, choices: LayoutChoices, name: str) -> _Option:
    command = known_command(name, tree, choices.project or "")
    if command is None and name not in languages():
        error = InputError(
            f"The repository is mostly {name}, for which there is no back end.", _GIVE_COMMAND
        )
        return _Option(name, error, _NO_BACK_END)
    try:
        if command:
            found = _detected(results, tree, replace(choices, command=command), with_command(name))
            found = replace(found, notes=(_tells_of(command),))
        else:
            found = _detected(results, tree, choices, language(name))
    except InputError as error:
        return _Option(name, error, error.cause[:1].lower() + error.cause[1:].rstrip("."))
    obstacles = found.detected.project.values(CommonFact.OBSTACLE)
    if not (obstacles or has_tests(tree, found.language, found.detected)):
        obstacles = [_NO_TESTS]
    return _Option(name, found, "; ".join(obstacles))


def _detected(
    results: Results, tree: Tree, choices: LayoutChoices, chosen: Language
) -> ChosenProject:
    return ChosenProject(chosen, choices, detect_project(results, chosen, tree, choices))


def _tested(tree: Tree, choices: LayoutChoices) -> str:
    """The language of the code that a command tests. The tests may be in another."""
    folder, layout = choices.project, choices.layout(with_command(".").build_tool, tree)
    code = [path for path in tree if layout.role(path) in (Role.SOURCE, Role.OTHER)]
    code = [path for path in code if not is_under(path, layout.aside)] or list(tree)
    name = next(iter(ranked_languages(code, folder)), None) or unknown_language(code, folder)
    if name is None:
        raise InputError(
            "No file of the repository looks like code.",
            "Give the suffix of its source files in target.language, such as .calc.",
        )
    return name


def _namesakes(tree: Tree, chosen: ChosenProject) -> Iterator[str]:
    """The other projects in the same language, which lie outside the chosen one's folder."""
    layout, manifests = chosen.detected.layout, chosen.language.manifests
    inside = (layout.root, *layout.import_roots)
    folders = {dirname(path) for path in tree if layout.root and basename(path) in manifests}
    for folder in sorted(folders - {""}):
        is_above = is_under(layout.root, (folder,))
        if not is_above and not is_under(folder, tuple(filter(None, inside))):
            yield f"{folder}/"


def _tells_of(command: TestCommand) -> str:
    return (
        f"No back end runs these tests, so they are run with `{command.run}`. "
        "`stress-stack init` writes that into a spec."
    )
