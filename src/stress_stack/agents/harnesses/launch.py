"""Building a harness's command line for one job. It does no I/O, so it also serves a sandbox."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from stress_stack.domain.errors import InputError
from stress_stack.spec.agent_keys import Harness, HarnessOptions

BRIEF_FILE = "brief.md"
REPORT_FILE = "report.out"
_PLACEHOLDER = re.compile(
    r"\{(model|brief|brief_file|report_file|scratch|checkout|base_url|origin|api_key)\}"
)
# Linux takes 128 KiB in one argument.
_LONGEST_ARGUMENT = 100_000


@dataclass(frozen=True)
class ProxyAccess:
    """The model proxy's address, as the harness will see it, and its token."""

    base_url: str
    token: str = field(repr=False)


@dataclass(frozen=True)
class HarnessJob:
    brief: str
    model: str | None
    read_only: bool
    checkout: str
    """The working folder, as the harness will see it."""
    scratch: str
    """A writable folder outside the checkout, for `Launch.files` and the report."""
    access: ProxyAccess | None = None
    is_in_sandbox: bool = False


@dataclass(frozen=True)
class Launch:
    argv: tuple[str, ...]
    variables: Mapping[str, str] = field(repr=False)
    files: Mapping[str, str] = field(repr=False)
    """The files to write into the scratch folder before starting. BRIEF_FILE is one of them."""
    brief_on_stdin: bool
    """If false, stdin is empty."""


def can_use_proxy(harness: Harness) -> bool:
    """Whether the harness can use our model proxy. If not, it needs its own login and network."""
    return needs_proxy(harness) or (
        harness.with_service != HarnessOptions() and not harness.own_login
    )


def needs_proxy(harness: Harness) -> bool:
    parts = (harness, harness.with_model, harness.writing, harness.reading)
    return not {"base_url", "origin", "api_key"}.isdisjoint(_mentioned(harness.command, *parts))


def launch(harness: Harness, job: HarnessJob) -> Launch:
    served = job.access and harness.with_service != HarnessOptions() and not harness.own_login
    is_confined = job.is_in_sandbox and harness.in_sandbox != HarnessOptions()
    writing = harness.in_sandbox if is_confined else harness.writing
    parts = [
        harness,
        harness.with_service if served else harness.with_model if job.model else HarnessOptions(),
        harness.reading if job.read_only else writing,
    ]
    brief = "\n\n".join(filter(None, (job.brief.rstrip("\n"), harness.report.request))) + "\n"
    values = _values(job, brief)
    mentioned = set(_mentioned(harness.command, *parts))
    if missing := sorted(mentioned - set(values)):
        raise InputError(
            f"The harness's command needs {{{missing[0]}}}, and the route has none.",
            "Give the route a model." if not job.model else "Run `stress-stack configure`.",
        )
    quoted = {name: json.dumps(value)[1:-1] for name, value in values.items()}
    words = (*harness.command, *(word for part in parts for word in part.arguments))
    return Launch(
        tuple(fill(word, values) for word in words),
        {name: fill(text, values) for part in parts for name, text in part.variables.items()},
        {
            name: fill(text, quoted if name.endswith(".json") else values)
            for part in parts
            for name, text in part.files.items()
        }
        | {BRIEF_FILE: brief},
        mentioned.isdisjoint({"brief", "brief_file"}),
    )


def fill(template: str, values: Mapping[str, str]) -> str:
    """Replaces placeholders in one pass, so that a value is never read as a template.

    Other braces stay as they are.
    """
    return re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), template)


def _values(job: HarnessJob, brief: str) -> dict[str, str]:
    brief_file = f"{job.scratch}/{BRIEF_FILE}"
    if len(brief.encode()) > _LONGEST_ARGUMENT or "\0" in brief or brief.startswith("-"):
        brief = f"Read {brief_file} to its end, and do what it says."
    values = {
        "brief": brief,
        "brief_file": brief_file,
        "report_file": f"{job.scratch}/{REPORT_FILE}",
        "scratch": job.scratch,
        "checkout": job.checkout,
    }
    if job.model:
        values["model"] = job.model
    if job.access:
        url = job.access.base_url
        values |= {"base_url": url, "origin": url.removesuffix("/v1"), "api_key": job.access.token}
    return values


def _mentioned(command: tuple[str, ...], *parts: HarnessOptions) -> Iterator[str]:
    texts = [t for p in parts for t in (*p.arguments, *p.variables.values(), *p.files.values())]
    for text in (*command, *texts):
        yield from _PLACEHOLDER.findall(text)
