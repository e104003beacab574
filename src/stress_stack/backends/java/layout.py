"""Which of a Java project's files are code, tests or neither, by the conventions of their paths."""

import re
from collections import Counter
from posixpath import basename, dirname, join

from stress_stack.backends.java import LANGUAGE
from stress_stack.domain.errors import InputError
from stress_stack.domain.files import Files, Layout, folders_above, is_under, outermost

_TEST_SET = r"(?:tests?|it|test[-A-Z]\w*|\w+(?:Tests?|-tests?))"
# The first such folder on a path decides, since test data may hold whole projects.
_SOURCE_SET = re.compile(rf"((?:[^/]+/)*?)src/(?:(main)|({_TEST_SET})|[^/]+(?=/java/))/")
_PLAIN_TESTS = re.compile(r"(?:[^/]+/)*?(?:tests?|src-?tests?|test-?src)/")
_TEST_NAME = re.compile(r"\w(?:Tests?|TestCase)\.java$")
_ASIDE = re.compile(
    r"(?:^|[-/])(?:examples?|samples?|demos?|benchmarks?|jmh|docs?|documentation|tests"
    r"|buildSrc|build-logic|\.mvn)/"
)
_SETTINGS = (*LANGUAGE.manifests, "gradle.properties", ".mvn")


def find_layout(files: Files, wanted: str | None) -> Layout:
    code = [path for path in files if path.endswith(".java")]
    tests, main, others = set(), {}, set()
    for path in files:
        if found := _SOURCE_SET.match(path):
            if found[3]:
                tests.add(found[0][:-1])
            elif found[2] and path.startswith(f"{found[0]}java/"):
                main[path] = found[1]
        elif path.endswith(".java"):
            if found := _PLAIN_TESTS.match(path):
                tests.add(found[0][:-1])
            elif not _ASIDE.search(path):
                others.add(path)
    # A project may itself be called `demo`, and a module `tests`.
    sources = {path for path, module in main.items() if not _ASIDE.search(module)} or set(main)
    roots = {f"{main[path]}src/main/java" for path in sources}
    tests -= folders_above(roots)
    loose_tests = {path for path in others if _TEST_NAME.search(path)}
    # Code outside `src/main/java` is the project's only where the project keeps it there.
    sources |= others - loose_tests if len(others) > len(sources) else set()
    test_code = [path for path in code if path in loose_tests or is_under(path, tuple(tests))]
    root = _root(files, test_code, wanted)
    own = {p for p in sources if not (wanted or root) or is_under(p, (wanted or root,))}
    libraries = (p for p in files if p.endswith(".jar") and not is_under(p, tuple(tests)))
    return Layout(
        LANGUAGE.suffixes,
        root,
        suite_paths=(wanted,) if wanted and wanted != root else (),
        import_roots=tuple(sorted(roots)) or (root,),
        test_folders=tuple(sorted(tests)),
        test_files=tuple(sorted(loose_tests)),
        aside=tuple(outermost({*code} - own - {*test_code}, own.union(test_code))),
        runner_paths=(*sorted(libraries), join(root, "gradle/libs.versions.toml")),
        settings_names=_SETTINGS,
        settings_folders=tuple(sorted(_build_folders(files))),
    )


def _build_folders(files: Files) -> set[str]:
    manifests = (path for path in files if basename(path) in LANGUAGE.manifests)
    return {dirname(path) for path in manifests if not _SOURCE_SET.match(path)}


def _root(files: Files, tests: list[str], wanted: str | None) -> str:
    """The outermost folder with a build file: that around `wanted`, or else around most tests."""
    builds = _build_folders(files)
    inside = [join(wanted, "pom.xml")] if wanted is not None else tests
    around = (builds & folders_above([path]) for path in inside)
    votes = Counter(min(folders, key=len) for folders in around if folders)
    if not votes and (wanted is not None or not builds):
        raise InputError(
            f"The Java code{f' in {wanted}' if wanted else ''} has no pom.xml or build.gradle.",
            "For another build tool, set stages.container.command and stages.container.junit.",
        )
    return max(sorted(votes or builds), key=votes.__getitem__)
