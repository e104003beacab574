"""Find the repository, the commit and the project that a spec points at."""

import posixpath
from dataclasses import dataclass, replace
from pathlib import Path

from stress_stack.backends.build_tool import Project, TestCommand
from stress_stack.backends.language import Language
from stress_stack.domain.errors import InputError
from stress_stack.domain.files import Layout, is_under
from stress_stack.environment.detection import DetectedProject, LayoutChoices
from stress_stack.environment.project_choice import choose_project, has_tests
from stress_stack.spec.loader import LoadedSpec
from stress_stack.spec.targets import may_log_in, repo_folder, require_one
from stress_stack.store.repository import Repository, is_url, without_credentials
from stress_stack.store.store import WORKSPACE, Store, check_workspace, claim_workspace
from stress_stack.store.trees import Tree


@dataclass(frozen=True)
class BaseCommit:
    """The commit at `target.ref`."""

    repository: str
    """Its public URL, or else its folder's name."""
    commit: str
    date: str
    version: str
    """The project's version by the nearest tag; "" if there is none."""


@dataclass(frozen=True)
class TargetCommit:
    """The target's commit, copied into the store, before any language is chosen."""

    repository: Repository
    workspace: Path
    store: Store
    base: BaseCommit
    tree: Tree
    choices: LayoutChoices


@dataclass(frozen=True)
class Target(TargetCommit):
    """The target's commit, with its language and what was detected of its project."""

    language: Language
    layout: Layout
    project: Project
    notes: tuple[str, ...]


def checkout_of(loaded: LoadedSpec) -> Repository | None:
    """The local repository that the spec names, or None if it names a URL."""
    folder = repo_folder(loaded)
    return Repository.containing(folder) if folder and not is_url(loaded.spec.target.repo) else None


def mirror_of(loaded: LoadedSpec, store: Store) -> Repository:
    """The store's clone of the URL that the spec names."""
    anonymous = repo_folder(loaded) is None and not may_log_in(loaded)
    return Repository.mirror(loaded.spec.target.repo, store.mirrors, anonymous)


def workspace_of(loaded: LoadedSpec) -> Path:
    """It lies in the checkout. For a URL or a bare repository, it lies in the current folder."""
    home = _home(checkout_of(loaded))
    check_workspace(home)
    return _workspace_in(home, loaded)


def store_of(loaded: LoadedSpec) -> Store:
    return _store_in(_home(checkout_of(loaded)))


def open_commit(loaded: LoadedSpec) -> TargetCommit:
    """Reads the repository and runs none of its code."""
    wanted = loaded.spec.target
    require_one(loaded)
    checkout = checkout_of(loaded)
    home = _home(checkout)
    workspace, store = _workspace_in(home, loaded), _store_in(home)
    if checkout is None:
        repository = mirror_of(loaded, store)
        name = without_credentials(wanted.repo)
        name = posixpath.basename(name.rstrip("/")) if name.startswith("file:") else name
    else:
        repository = checkout
        name = repository.remote() or repository.root.name
    commit = repository.resolve(wanted.ref)
    with repository.importer(store.objects) as tree_of:
        tree = tree_of(commit)
    if not tree.entries:
        raise InputError(
            f"The commit at {wanted.ref} has no files.", "Commit code and tests first."
        )
    base = BaseCommit(name, commit, repository.date(commit), repository.version(commit))
    return TargetCommit(
        repository, workspace, store, base, tree, _choices(loaded, repository, tree)
    )


def open_target(loaded: LoadedSpec) -> Target:
    opened = open_commit(loaded)
    tree, wanted = opened.tree, loaded.spec.target.language
    chosen = choose_project(opened.store.results, tree, opened.choices, wanted)
    notes = _notes(opened.repository, tree) + chosen.notes
    opened = replace(opened, choices=chosen.choices)
    return Target(**vars(opened), **vars(chosen.detected), language=chosen.language, notes=notes)


def require_tests(target: Target) -> None:
    if not has_tests(target.tree, target.language, DetectedProject(target.layout, target.project)):
        raise InputError(
            "The repository has no tests, and tasks are judged by tests.",
            "Commit some. If they are under unusual names, set stages.container.test_paths.",
        )


def _home(repository: Repository | None) -> Path:
    return (Path.cwd() if repository is None or repository.is_bare else repository.root) / WORKSPACE


def _workspace_in(home: Path, loaded: LoadedSpec) -> Path:
    """The entries of `targets` may share a repository, so each gets a folder of its own."""
    return home / "targets" / loaded.listed_as if loaded.listed_as else home


def _store_in(home: Path) -> Store:
    claim_workspace(home)
    return Store(home / "store")


def _choices(loaded: LoadedSpec, repository: Repository, tree: Tree) -> LayoutChoices:
    def place(key: str, path: str) -> str:
        normal = posixpath.normpath(path.replace("\\", "/"))
        if normal == ".":
            return ""
        if not any(is_under(held, (normal,)) for held in tree.entries):
            raise InputError(
                f'{key}: the commit has nothing at "{path}".',
                "Give a committed path, from the repository's root.",
            )
        return normal

    spec = loaded.spec
    project = None if spec.target.project is None else place("target.project", spec.target.project)
    is_checkout = not is_url(spec.target.repo) and not repository.is_bare
    folder = repo_folder(loaded) if project is None and is_checkout else None
    if folder and folder != repository.root.resolve():
        project = folder.relative_to(repository.root.resolve()).as_posix()
        if not any(is_under(path, (project,)) for path in tree.entries):
            raise InputError(
                f"{folder} is not a git repository, and {repository.root} has no commit of it.",
                "Point at a clone, or run `git init` there and commit the files.",
            )
    paths = (place("stages.container.test_paths", p) for p in spec.stages.container.test_paths)
    container, install = spec.stages.container, spec.stages.deps.install
    command = (
        TestCommand(container.command, container.junit, install) if container.command else None
    )
    return LayoutChoices(project, tuple(path or "." for path in paths), command)


def _notes(repository: Repository, tree: Tree) -> tuple[str, ...]:
    notes = []
    if repository.has_uncommitted_edits():
        notes.append("Uncommitted edits are ignored: the tasks come from the commit.")
    if ".gitmodules" in tree:
        notes.append("Submodules are left out of every tree. Tests that need them are set aside.")
    if b"filter=lfs" in tree.get(".gitattributes", b""):
        notes.append("Git LFS files stay pointers. Tests that need their content are set aside.")
    return tuple(notes)
