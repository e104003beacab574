"""`stress-stack pr`"""

import textwrap
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from stress_stack.agents.checkout import checkout_for
from stress_stack.agents.text_files import read_text
from stress_stack.cli.console import (
    ANSWER_IS_NO,
    WORK_IS_PENDING,
    BaseOption,
    JsonFlag,
    SpecFile,
    TrustFlag,
    note,
    show,
    table,
)
from stress_stack.domain.prose import counted
from stress_stack.spec.loader import load_nearest
from stress_stack.workflow.pull_requests.actions import (
    NotReadyError,
    comment_on,
    merge_pull,
    open_pull,
    pr_verdict,
)
from stress_stack.workflow.pull_requests.media import attach_media
from stress_stack.workflow.pull_requests.status import PullState, pull_state

app = typer.Typer(no_args_is_help=True)

Number = Annotated[int | None, typer.Argument(min=1, show_default="this branch's")]
Remote = Annotated[str, typer.Option(help="The remote that branches are pushed to.")]


class Method(StrEnum):
    SQUASH = "squash"
    MERGE = "merge"
    REBASE = "rebase"


@app.command("open")
def open_or_update(
    title: Annotated[str | None, typer.Option(show_default="the first commit's subject")] = None,
    body: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The description; - is stdin.")
    ] = None,
    base: BaseOption = None,
    draft: Annotated[bool, typer.Option("--draft", help="Open it as a draft.")] = False,
    force: Annotated[
        bool,
        typer.Option("--force", help="Push a rebased branch, if no one else's commit is lost."),
    ] = False,
    remote: Remote = "origin",
    file: SpecFile = None,
    trust: TrustFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Push a branch that has passed `gate --pr`, and open or update its pull request."""

    loaded, text = load_nearest(file, trust=trust), read_text(body) if body else ""
    root = checkout_for(loaded).root
    verdict = pr_verdict(root, remote, base)
    pull = open_pull(
        loaded,
        root,
        verdict,
        title=title,
        body=text,
        draft=draft,
        remote=remote,
        force=force,
        say=note,
    )
    show(as_json, asdict(pull), f"{'Opened' if pull.created else 'Updated'} {pull.url}")


@app.command()
def status(
    number: Number = None,
    wait: Annotated[
        int, typer.Option(metavar="SECONDS", min=0, max=86400, help="Wait while it is pending.")
    ] = 0,
    remote: Remote = "origin",
    file: SpecFile = None,
    trust: TrustFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Show its checks, reviews and comments. Exit with 1 if it is blocked, and 3 if pending."""

    loaded = load_nearest(file, trust=trust)
    state = pull_state(loaded, None, number, wait=wait, remote=remote, say=note)
    show(as_json, {"ready": state.ready, **asdict(state)}, _described(state))
    if state.blockers or state.pending:
        raise typer.Exit(ANSWER_IS_NO if state.blockers else WORK_IS_PENDING)


@app.command()
def comment(
    body: Annotated[Path, typer.Option(metavar="FILE", help="What to say; - is stdin.")],
    number: Number = None,
    reply_to: Annotated[int | None, typer.Option(metavar="ID", help="A comment's id.")] = None,
    remote: Remote = "origin",
    file: SpecFile = None,
    trust: TrustFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Add a comment, or answer one."""

    loaded, text = load_nearest(file, trust=trust), read_text(body)
    url = comment_on(loaded, None, number, text, reply_to=reply_to, remote=remote, say=note)
    show(as_json, {"url": url}, url)


@app.command()
def media(
    number: Number = None,
    diagram: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A Mermaid diagram to show too.")
    ] = None,
    remote: Remote = "origin",
    file: SpecFile = None,
    trust: TrustFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Show the recorded evidence as a before and after table in its description."""

    loaded, diagrams = load_nearest(file, trust=trust), [read_text(path) for path in diagram or ()]
    done = attach_media(loaded, None, number, diagrams=diagrams, remote=remote, say=note)
    show(as_json, asdict(done), f"{done.pull.url} shows {counted(done.shown, 'item')}.")


@app.command()
def merge(
    number: Number = None,
    method: Annotated[Method, typer.Option(case_sensitive=False)] = Method.SQUASH,
    remote: Remote = "origin",
    file: SpecFile = None,
    trust: TrustFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Merge it, if nothing blocks it and nothing is pending."""

    loaded = load_nearest(file, trust=trust)
    try:
        commit = merge_pull(loaded, None, number, method=method.value, remote=remote, say=note)
    except NotReadyError as error:
        show(as_json, {"merged": False, "reason": error.cause}, error.cause)
        raise typer.Exit(ANSWER_IS_NO) from None
    show(as_json, {"merged": True, "commit": commit}, f"Merged as {commit}.")


def _described(state: PullState) -> str:
    lines = [f"#{state.pull.number} {state.pull.title}", state.pull.url]
    lines += table([(each.outcome, each.name, each.detail, each.url) for each in state.checks])
    for review in state.reviews:
        age = "" if review.is_current else " (an earlier commit)"
        lines += [
            f"{review.author}: {review.state.lower()}{age}",
            textwrap.indent(review.body, "  | "),
        ]
    for each in state.comments:
        place = (
            f" on {each.path}:{'outdated' if each.outdated else each.line or ''}"
            if each.path
            else ""
        )
        thread = f", answering {each.reply_to}" if each.reply_to else ""
        lines += [
            f"{each.author}, comment {each.id}{place}{thread}",
            textwrap.indent(each.body, "  | "),
        ]
    lines += [f"Blocked: {why}." for why in state.blockers]
    lines += [f"Pending: {why}." for why in state.pending]
    lines.append("Ready to merge." if state.ready else "Merged." if state.state == "merged" else "")
    return "\n".join(line.replace("\r", "") for line in lines if line)
