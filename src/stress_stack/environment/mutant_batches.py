"""Judge many small variants of one tree in one sandbox, each forked from a warm test runner."""

import os
import shlex
from base64 import b64decode, b64encode
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from stress_stack.domain.errors import InputError
from stress_stack.domain.files import Digest, Files
from stress_stack.domain.runner_protocol import RunRequest
from stress_stack.engine.context import Context
from stress_stack.engine.step import NOT_KEYED, Step
from stress_stack.environment.run_tests import (
    CACHE_VARIABLE,
    RunnerStartError,
    TestEnvironment,
    TestRun,
    note_overdue,
    read_run,
    void_run,
)
from stress_stack.sandbox.process import OUTPUTS, PROJECT, TREE, VERIFIER, Ending, Process, Result
from stress_stack.sandbox.process_setup import HOME
from stress_stack.store.trees import Edit, Tree
from stress_stack.store.values import encode

_BATCH = "/opt/batch"
_UNRELIABLE = "unreliable"
_CHECKED = "checked"
_STATE = "/tmp/runner-batch"
# Each run gets a fresh tree, and what the last run left in any other writable place is removed, so
# that nothing which one variant wrote can affect the next. Only the test runner's own folders stay.
# A request that has accepted no variant may be one that nothing passes, so at the end it must
# accept the unchanged tree.
_SCRIPT = f"""
own={_STATE}
allowed=$1 vital=$2 warm=$3 old=$own/pristine new={TREE}
export {CACHE_VARIABLE}=/tmp/runner-cache
mkdir -p ${CACHE_VARIABLE} $own/pristine $own/run $own/refused $own/accepted &&
  cp -Rp {TREE}/. $own/pristine && mkfifo $own/ask $own/answer || exit 126
[ ! -d {_BATCH}/build-cache ] || cp -R {_BATCH}/build-cache/. ${CACHE_VARIABLE}
if [ $warm = 1 ]; then
  sh {VERIFIER}/serve.sh {TREE} < $own/ask > $own/answer &
  exec 3> $own/ask 4< $own/answer
fi
strays() {{
  for place in /tmp {HOME} /dev/shm /var/tmp; do
    for entry in $place/* $place/.[!.]* $place/..?*; do
      case $entry in /tmp/runner-*) continue ;; esac
      [ -e "$own/had$entry" ] || {{ [ ! -e "$entry" ] && [ ! -L "$entry" ]; }} || "$@" "$entry"
    done
  done
}}
note() {{ mkdir -p "$own/had$1"; }}
discard() {{ [ -L "$1" ] || chmod -R u+rwX "$1"; rm -rf "$1"; }}
strays note
# The first run takes the tree as it is. The server is still starting, and must not find it missing.
used=0
try() {{
  chmod u+rwx {HOME} 2> /dev/null
  strays discard
  if [ $used = 1 ]; then
    chmod -R u+rwX {TREE} 2> /dev/null
    find {TREE} $own/run -mindepth 1 -delete && cp -Rp $own/pristine/. {TREE} || exit 126
  fi
  used=1
  [ -z "$2" ] || . "$2"
  if [ $warm = 1 ]; then
    echo "{_BATCH}/requests/$1 $own/run" >&3 && read -r status <&4 || exit 1
  else
    sh {VERIFIER}/run.sh {TREE} $own/run > $own/run/log 2>&1
    status=$?
  fi
  [ $status = 0 ] && touch $own/accepted/$1 && return
  [ -z "$2" ] && {{ cat $own/run/report.json > {OUTPUTS}/{_UNRELIABLE} 2> /dev/null; exit 0; }}
  [ -e $own/accepted/$1 ] || touch $own/refused/$1
  return 1
}}
number=0
for variant in {_BATCH}/variants/*; do
  for request in {_BATCH}/requests/*; do try ${{request##*/}} $variant || break; done
  out={OUTPUTS}/${{variant##*/}}
  cp $own/run/report.json $out.json 2> /dev/null
  {{ [ -z "$title" ] || printf '%s\\n' "$title"; tail -c 100000 $own/run/log; }} > $out.log
  echo $status > $out.status
  number=$((number + 1))
  [ $status != 0 ] || {{ [ $number -gt $vital ] && [ $((allowed -= 1)) -ge 0 ]; }} || break
done
for request in $(ls $own/refused); do [ -e $own/accepted/$request ] || try $request; done
touch {OUTPUTS}/{_CHECKED}
"""


class UnreliableError(InputError):
    """The unchanged tree fails the tests, so a variant's failure would prove nothing."""


@dataclass(frozen=True)
class Splice:
    """One change to a file: the bytes between an unchanged head and an unchanged tail."""

    path: str
    head: int
    """How many bytes of the file stay before the change."""
    middle: str
    """The new bytes, in base64, since a step's fields are stored as JSON."""
    tail: int
    """How many bytes stay after it."""


@dataclass(frozen=True)
class Variant:
    """A variant of a tree, kept as the bytes that differ, so that the store never
    holds its files.
    """

    splices: tuple[Splice, ...]
    title: str = ""
    """The first line of its log."""

    @classmethod
    def of(cls, tree: Files, files: Files, title: str = "") -> "Variant":
        """`files` are new versions of some in `tree`."""
        return cls(tuple(_splice(path, tree[path], files[path]) for path in sorted(files)), title)

    def files(self, tree: Files) -> dict[str, bytes]:
        return {each.path: _spliced(tree[each.path], each) for each in self.splices}

    def script(self) -> bytes:
        """For `sh`, to write the files from the tree at $old into the one at $new."""
        lines = [f"title={shlex.quote(self.title)}"]
        for each in self.splices:
            path = shlex.quote(each.path)
            middle = "".join(f"\\{byte:03o}" for byte in b64decode(each.middle))
            old = f'"$old"/{path}'
            parts = f"head -c {each.head} {old} && printf '{middle}' && tail -c {each.tail} {old}"
            lines.append(f'{{ {parts}; }} > "$new"/{path} || exit 126')
        return os.fsencode("\n".join([*lines, ""]))


@dataclass(frozen=True)
class JudgeBatch(Step[tuple[TestRun, ...]]):
    """The runs of as many variants as were tried. Empty if the unchanged tree is not accepted."""

    kind = "judge-batch"
    portable = True

    environment: TestEnvironment
    tree: Digest
    requests: tuple[RunRequest, ...]
    variants: tuple[Variant, ...]
    allowed: int
    vital: int
    warm: bool
    build_cache: Digest | None = field(metadata=NOT_KEYED)

    def run(self, context: Context) -> tuple[TestRun, ...]:
        objects, environment = context.objects, self.environment
        names = [f"{number:05}" for number in range(len(self.variants))]
        files: dict[str, Edit] = {
            "build-cache": Tree(objects, self.build_cache) if self.build_cache else None
        }
        files |= {f"requests/{n}": encode(request) for n, request in enumerate(self.requests)}
        for name, variant in zip(names, self.variants, strict=True):
            files[f"variants/{name}"] = variant.script()
        mounts = (
            (PROJECT, environment.project_layer),
            (VERIFIER, environment.verifier(objects, self.requests[-1], None).digest),
            (_BATCH, Tree.of(objects, files).digest),
        )
        argv = ("sh", "-c", _SCRIPT, "sh", *map(str, (self.allowed, self.vital, int(self.warm))))
        limits = replace(
            environment.limits, seconds=environment.limits.seconds * (len(self.requests) + 1)
        )
        batch = context.run(
            Process("judge variants", argv, environment.recipe, self.tree, mounts, limits=limits),
            wrong_code=True,
        )
        written = Tree(objects, batch.outputs)
        if _UNRELIABLE in written:
            failed = replace(batch, ending=Ending.EXITED, status=1)
            note_overdue(context, environment, read_run(objects, failed, report=_UNRELIABLE))
            return ()
        runs = []
        for name in names:
            if not (status := written.get(f"{name}.status", b"").strip()).isdigit():
                break
            log = objects.put(written.get(f"{name}.log", b""))
            result = Result(Ending.EXITED, int(status), log, batch.outputs)
            try:
                runs.append(read_run(objects, result, report=f"{name}.json"))
            except (
                RunnerStartError
            ):  # The same test runner accepts the tree, so the variant caused this.
                runs.append(void_run(objects, "was brought down", log))
        if runs and _CHECKED not in written:
            # Cut short before the requests were tried on the tree, so these runs prove nothing yet.
            done = self.variants[: len(runs)]
            return () if done == self.variants else context.get(replace(self, variants=done))
        if runs or self.warm:
            return tuple(runs)
        # The first variant had the sandbox to itself, and brought it down.
        log_text = os.fsencode(f"{self.variants[0].title}\n").lstrip() + objects.get(batch.log)
        return (read_run(objects, replace(batch, log=objects.put(log_text))),)


def judge_variants(
    context: Context,
    environment: TestEnvironment,
    tree: Digest,
    requests: tuple[RunRequest, ...],
    variants: Sequence[Variant],
    allowed: int,
    vital: int = 0,
    build_cache: Digest | None = None,
) -> list[TestRun]:
    """Each variant's last run. It is accepted if every request, in turn, accepts it.

    The list ends early once one of the first `vital` variants is accepted, or more than `allowed`
    of the others. The last request decides, and those before it only find a failure sooner: if
    the tree itself fails any, the variants are judged again by the last alone, started cold.
    """
    runs: list[TestRun] = []
    warm = True
    while len(runs) < len(variants) and not any(run.accepted for run in runs[:vital]):
        left = allowed - sum(run.accepted for run in runs)
        if left < 0:
            break
        rest, tried = tuple(variants[len(runs) :]), requests if warm else requests[-1:]
        step = JudgeBatch(
            environment, tree, tried, rest, left, max(0, vital - len(runs)), warm, build_cache
        )
        more = context.get(step)
        if not more and not warm:
            raise UnreliableError("The tests fail on the unchanged code when they are run again.")
        warm = warm and bool(more)
        runs += more
    return runs


def _splice(path: str, old: bytes, new: bytes) -> Splice:
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    return Splice(path, head, b64encode(new[head : len(new) - tail]).decode(), tail)


def _spliced(old: bytes, splice: Splice) -> bytes:
    return old[: splice.head] + b64decode(splice.middle) + old[len(old) - splice.tail :]


def _shared(one: bytes, other: bytes) -> int:
    """How many bytes the two have in common at their start."""
    return bisect_left(
        range(min(len(one), len(other))), True, key=lambda n: one[: n + 1] != other[: n + 1]
    )
