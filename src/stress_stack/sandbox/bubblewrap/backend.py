"""The bubblewrap back end: Linux namespaces around this machine's own toolchain."""

import hashlib
import os
import platform
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path
from threading import Event, Lock

from stress_stack.domain.errors import BuildLimitError, SandboxError
from stress_stack.domain.files import Digest
from stress_stack.sandbox import process_setup
from stress_stack.sandbox.bubblewrap.bwrap import Bwrap, Launch
from stress_stack.sandbox.bubblewrap.mounts import TOOLCHAIN_PROGRAMS, HostView
from stress_stack.sandbox.bubblewrap.trees import Checkouts
from stress_stack.sandbox.conda_forge import provide
from stress_stack.sandbox.install_credentials import CA_BUNDLE, IndexAccess
from stress_stack.sandbox.log import Log, build_failure
from stress_stack.sandbox.outputs import Outputs, OverflowingError
from stress_stack.sandbox.process import (
    DOWNLOADS,
    ENVIRONMENT,
    OUTPUTS,
    PROGRAMS,
    RECIPE,
    TREE,
    Ending,
    Limits,
    Process,
    Recipe,
    Result,
    Toolchain,
)
from stress_stack.sandbox.programs import programs_of
from stress_stack.sandbox.protocol import (
    NO_GUEST,
    Guest,
    HostToolchain,
    SandboxSettings,
    ToolchainRequest,
    place_of,
)
from stress_stack.sandbox.scratch import Scratch, discard, stop_if_cancelled
from stress_stack.sandbox.tunnel import log_for
from stress_stack.sandbox.user_cache import shared_downloads
from stress_stack.store.atomic import write_atomically
from stress_stack.store.locks import hold
from stress_stack.store.objects import Objects
from stress_stack.store.os_errors import explained, is_full_disk
from stress_stack.store.trees import Tree

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_NETWORK = (
    "--share-net",
    *(
        word
        for path in ("/etc/hosts", "/etc/resolv.conf")
        for word in ("--ro-bind-try", path, path)
    ),
)
_ETC = {
    "passwd": f"root:x:0:0::/root:/bin/sh\n{process_setup.ACCOUNT}\n"
    "nobody:x:65534:65534::/:/bin/false\n",
    "group": f"root:x:0:\n{process_setup.GROUP}\nnogroup:x:65534:\n",
    "nsswitch.conf": "hosts: files dns\n",
    "hosts": "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n",
}


class Bubblewrap:
    name = "bubblewrap"

    def __init__(
        self, settings: SandboxSettings, access: IndexAccess, objects: Objects, work: Path
    ) -> None:
        self._bwrap = Bwrap.find()
        self._access = access
        self._objects = objects
        self._work = work.absolute()
        self._hidden = (*settings.hidden, self._work, objects.git_dir)
        # A repository picks its dependencies, and their build scripts can plant files in a cache.
        # Code that is given no credential must not read private packages either.
        name = os.fsencode(f"{settings.owner}\0{bool(access.secrets)}")
        self._cache_name = hashlib.sha256(name).hexdigest()[:16]
        self._environments = Environments(self._work / "environments")
        self._hosts: dict[Toolchain, HostToolchain] = {}
        self._lock = Lock()
        self._views: dict[tuple[Toolchain, tuple[Path, ...]], HostView] = {}
        self._work_folder: _WorkFolder | None = None

    def toolchain(self, request: ToolchainRequest) -> Toolchain:
        host = request.find_on_host()
        machine = _ARCHITECTURES.get(platform.machine(), platform.machine())
        image = request.image if request.is_image_fixed else host.image or request.image
        toolchain = Toolchain(self.name, f"linux/{machine}", host.fingerprint, image)
        self._hosts[toolchain] = host
        return toolchain

    def build(self, recipe: Recipe, cancel: Event | None = None) -> None:
        with _own_failures():
            self._environment(recipe, cancel)

    def run(self, process: Process, cancel: Event | None = None, guest: Guest = NO_GUEST) -> Result:
        process_setup.check(process)
        stop_if_cancelled(cancel)
        with _own_failures(), ExitStack() as stack:
            environment = self._environment(process.recipe, cancel)
            work_folder = self._ready()
            checkouts = work_folder.checkouts(environment)
            outputs = stack.enter_context(work_folder.scratch.folder())
            # The target's own code gets a cache apart from the one that environments come from.
            downloads = self._work / "downloads" if process.installs else None
            options, in_memory = self._surroundings(process.recipe, downloads, stack, guest)
            options += ["--ro-bind", str(environment), ENVIRONMENT, "--bind", str(outputs), OUTPUTS]
            if work_folder.has_overlay:
                tree = stack.enter_context(checkouts.borrow(TREE, process.tree))
                options += ["--overlay-src", str(tree), "--tmp-overlay", TREE]
                in_memory += (TREE,)
            else:
                options += ["--bind", str(stack.enter_context(checkouts.copy(process.tree))), TREE]
            for place, digest in sorted(process.mounts):
                folder = stack.enter_context(checkouts.borrow(place, digest))
                options += ["--ro-bind", str(folder), place]
            for path in sorted(guest.files):
                options += ["--ro-bind", str(path), place_of(path)]
            options += [*_setting(dict(process.variables)), "--chdir", TREE, "--remount-ro", "/"]

            secrets = self._access.secrets if process.installs else guest.secrets
            log = stack.enter_context(log_for(guest, process.limits.log_bytes, secrets))
            launch = Launch(options, process.argv, process.limits, in_memory, outputs)
            ending, status = self._bwrap.run(launch, log, cancel)
            reader = Outputs(self._objects, process.limits.output_bytes, secrets)
            try:
                left = reader.from_folder(outputs)
            except OverflowingError:
                ending, left = Ending.TOO_MUCH_OUTPUT, Tree.of(self._objects, {})
            return Result(ending, status, self._objects.put(log.content()), left.digest)

    def run_image(
        self,
        context: Digest,
        dockerfile: str,
        limits: Limits,
        runs: int = 1,
        cancel: Event | None = None,
    ) -> Result | None:
        return None

    def _environment(self, recipe: Recipe, cancel: Event | None) -> Path:
        if recipe.toolchain not in self._hosts:
            raise SandboxError(
                f"The toolchain for {recipe.toolchain.image} is not one that bubblewrap has here.",
                "Plan again on this machine.",
            )
        return self._environments.ensure(recipe, partial(self._install, recipe, cancel), cancel)

    def _install(self, recipe: Recipe, cancel: Event | None, environment: Path) -> None:
        with ExitStack() as stack:
            scratch = self._ready().scratch
            files = stack.enter_context(Checkouts(self._objects, scratch).copy(recipe.files))
            nothing = stack.enter_context(scratch.folder())
            downloads = shared_downloads()
            stack.enter_context(hold(downloads.with_suffix(".lock"), shared=True, cancel=cancel))
            options, in_memory = self._surroundings(recipe, downloads, stack)
            options += ["--bind", str(environment), ENVIRONMENT, "--bind", str(files), RECIPE]
            options += ["--chdir", RECIPE, "--remount-ro", "/"]
            argv = ("sh", "-e", f"{RECIPE}/install.sh")
            log = Log(process_setup.BUILD_LIMITS.log_bytes, self._access.secrets)
            launch = Launch(options, argv, process_setup.BUILD_LIMITS, in_memory, nothing)
            ending, status = self._bwrap.run(launch, log, cancel)
        if ending is not Ending.EXITED:
            raise BuildLimitError(*build_failure(ending, log).args)
        if status != 0:
            raise build_failure(f"exited with status {status}", log)

    def _surroundings(
        self, recipe: Recipe, downloads: Path | None, stack: ExitStack, guest: Guest = NO_GUEST
    ) -> tuple[list[str], tuple[str, ...]]:
        """Options for all but the trees, and the folders in memory. Installs have `downloads`."""
        work_folder, view = self._ready(), self._view(recipe.toolchain, guest.runtimes)
        options = [*work_folder.hardening, "--proc", "/proc", "--dev", "/dev"]
        options += ["--tmpfs", "/dev/shm", "--remount-ro", "/dev"]
        options += _setting(process_setup.fixed_variables([TOOLCHAIN_PROGRAMS]))
        for name in ("passwd", "group", "nsswitch.conf"):
            options += ["--ro-bind", str(work_folder.files / name), f"/etc/{name}"]
        if pins := programs_of(Tree(self._objects, recipe.files)):
            options += ["--ro-bind", str(provide(*pins, mounted_at=PROGRAMS).path), PROGRAMS]
        if downloads is None:
            options += ["--tmpfs", "/tmp", "--tmpfs", process_setup.HOME, *view.mounts]
            hosts = ("--ro-bind", str(work_folder.files / "hosts"), "/etc/hosts")
            options += _NETWORK if guest.network else hosts
            return options, ("/dev/shm", "/tmp", process_setup.HOME)

        # An install may unpack more than fits in memory.
        for place in ("/tmp", process_setup.HOME):
            options += ["--bind", str(stack.enter_context(work_folder.scratch.folder())), place]
        cache = downloads / self._cache_name
        cache.mkdir(parents=True, exist_ok=True)
        cache.touch()  # `cache prune` goes by this time
        options += [*view.mounts, *view.installers, "--bind", str(cache), DOWNLOADS]
        options += [*_NETWORK, "--ro-bind", str(work_folder.files / "ca-bundle"), CA_BUNDLE]
        return options + _setting(self._access.for_process()), ("/dev/shm",)

    def _view(self, toolchain: Toolchain, runtimes: tuple[Path, ...]) -> HostView:
        with self._lock:
            if (toolchain, runtimes) not in self._views:
                host = self._hosts[toolchain]
                host = replace(host, binds=(*host.binds, *runtimes))
                self._views[toolchain, runtimes] = HostView.of(host, self._hidden)
            return self._views[toolchain, runtimes]

    def _ready(self) -> "_WorkFolder":
        with self._lock:
            if self._work_folder is None or not self._work_folder.files.is_dir():
                self._work_folder = _WorkFolder(
                    self._bwrap, self._access, self._objects, self._work
                )
            return self._work_folder


class _WorkFolder:
    """What runs need on disk. It is made at the first one, so that planning writes nothing."""

    def __init__(self, bwrap: Bwrap, access: IndexAccess, objects: Objects, work: Path) -> None:
        self.scratch = Scratch(work / "scratch")
        self.files = self.scratch.new_folder()
        for name, text in _ETC.items():
            (self.files / name).write_text(text)
        (self.files / "ca-bundle").write_bytes(access.bundle())
        overlay = ("--overlay-src", str(self.files), "--tmp-overlay", "/tmp")
        self.has_overlay = not bwrap.refusal(*overlay)
        self.hardening = () if bwrap.refusal("--disable-userns") else ("--disable-userns",)
        self._objects = objects
        self._checkouts: dict[Path, Checkouts] = {}

    def checkouts(self, environment: Path) -> Checkouts:
        return self._checkouts.setdefault(environment, Checkouts(self._objects, self.scratch))


@contextmanager
def _own_failures() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if is_full_disk(error):
            raise SandboxError(*explained(error).args) from error
        raise SandboxError(
            f"The sandbox failed: {error}.", "Check the store's disk space and permissions."
        ) from error


def _setting(variables: dict[str, str]) -> list[str]:
    return [word for name, value in variables.items() for word in ("--setenv", name, value)]


def key_of(recipe: Recipe, *more: str) -> str:
    parts = (*astuple(recipe.toolchain), recipe.files, *more)
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


class Environments:
    """Built environments, kept as folders. One that is not whole is built again."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._checked: set[Path] = set()

    def ensure(self, recipe: Recipe, fill: Callable[[Path], None], cancel: Event | None) -> Path:
        """The recipe's folder. Its seal is written last, so a half-built one has none."""
        home = self._root / key_of(recipe)
        files, seal = home / "files", home / "seal"
        if home in self._checked and seal.exists() and files.exists():
            return files
        with hold(home.with_suffix(".lock"), cancel=cancel):
            if not (seal.is_file() and files.is_dir() and seal.read_bytes() == _inventory(files)):
                self._checked.discard(home)
                discard(home)
                files.mkdir(parents=True)
                try:
                    fill(files)
                    write_atomically(seal, _inventory(files))
                except BaseException:
                    discard(home)
                    raise
            seal.touch()  # `cache prune` goes by this time
            self._checked.add(home)
        return files


def _inventory(root: Path) -> bytes:
    """Changes when a file is added, removed or written to, without the cost of reading them all."""
    digest = hashlib.sha256()
    for parent, folders, names in root.walk():
        folders.sort()
        digest.update(os.fsencode(parent.relative_to(root)) + b"\0")
        for name in sorted(names):
            status = (parent / name).lstat()
            written = status.st_mtime_ns if stat.S_ISREG(status.st_mode) else 0
            facts = (os.fsencode(name), status.st_mode, status.st_size, written)
            digest.update(b"%s %d %d %d\0" % facts)
    return digest.hexdigest().encode()
