"""Reading a queue of requests from a Markdown, plain text or YAML file."""

import hashlib
import re
import textwrap
import unicodedata
from collections.abc import Collection
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, html_block
from markdown_it.token import Token
from pydantic import Field

from stress_stack.agents.text_files import read_text
from stress_stack.domain.errors import InputError
from stress_stack.spec.files import SpecText
from stress_stack.spec.key_types import FreeText, ListOf, Name, Section
from stress_stack.spec.validation import read_value
from stress_stack.spec.yaml_nodes import YamlList, YamlMapping, YamlNode, YamlPair, YamlScalar
from stress_stack.spec.yaml_parser import parse
from stress_stack.workflow.work.start import MOST_REQUEST, run_name_for

MOST_ITEMS = 200
_FRONT_MATTER = re.compile(r"\A---\n\w+:.*?\n---$", re.DOTALL | re.MULTILINE)
_EMPTY_CHECKBOX = re.compile(r"\A\[\s?\](?!\S)")
# A list that is pasted from a word processor has these in place of Markdown's own characters.
_AS_MARKDOWN = str.maketrans("\u2022\xa0\u2002\u2003\u2009\u202f\u3000", "-      ")


class QueueItem(Section):
    request: FreeText = Field(description="What is to be done.")
    playbook: Name | None = None
    name: Name | None = None

    @property
    def id(self) -> str:
        """The run's id. It is stable, so that a second run of the queue resumes the first."""
        words = " ".join(unicodedata.normalize("NFC", self.request).split())
        digest = hashlib.sha256(words.encode(errors="replace"))
        return self.name or f"{run_name_for(self.request)}-{digest.hexdigest()[:6]}"


def read_queue(file: Path, playbooks: Collection[str]) -> list[QueueItem]:
    text = read_text(file)
    if file.suffix.lower() in (".yaml", ".yml", ".json"):
        items = _structured(SpecText(str(file), text), playbooks)
    else:
        items = [
            QueueItem.model_construct(request=request) for request in _markdown_requests(text, file)
        ]
    items = [_with_playbook(item, playbooks) for item in items]
    if not 0 < len(items) <= MOST_ITEMS:
        raise InputError(f"{file} lists {len(items)} requests, and a queue has 1 to {MOST_ITEMS}.")
    seen = set()
    for number, item in enumerate(items, 1):
        if len(item.request) > MOST_REQUEST:
            raise InputError(f"{file}: request {number} has over {MOST_REQUEST:,} characters.")
        if item.id in seen:
            raise InputError(f"{file}: request {number} repeats {item.id}.", "Drop or rename it.")
        seen.add(item.id)
    return items


def _structured(source: SpecText, playbooks: Collection[str]) -> list[QueueItem]:
    def whole(node: YamlNode) -> YamlNode:
        match node:
            case YamlScalar(text=text) if text:
                return YamlMapping((YamlPair("request", YamlScalar("request"), node),), node.start)
            # `- bug: Text`, as in a Markdown queue
            case YamlMapping(entries=(only,)) if playbook := _playbook(only.name, playbooks):
                named = YamlPair("playbook", YamlScalar("playbook"), YamlScalar(playbook))
                return YamlMapping(
                    (named, YamlPair("request", YamlScalar("request"), only.value)), node.start
                )
        return node

    root = parse(source)
    nodes = YamlList(tuple(map(whole, root.items if isinstance(root, YamlList) else (root,))))
    return list(read_value(ListOf[QueueItem], nodes, source, "queue"))


def _markdown_requests(text: str, file: Path) -> list[str]:
    """The outermost list items, each with the lines below it. With no list, every line is one."""
    text = "\n".join(line.rstrip() for line in text.splitlines())
    text = _FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), text)
    lines, items, code = _classify_lines(text, file)
    requests: list[list[str]] = []
    is_open = False
    for number, line in enumerate(lines):
        if number in items:
            requests.append([line])
            is_open = True
        elif number in code:
            if is_open:
                requests[-1].append(line)
        elif (line if items else line.lstrip()).startswith("#"):  # A heading or a comment.
            is_open = False
        elif line and not items:
            requests.append([line.strip()])
            is_open = True
        elif is_open and line[:1].strip() and not requests[-1][-1]:  # Prose after the list.
            is_open = False
        elif is_open:
            requests[-1].append(line)
    texts = ("\n".join([head, textwrap.dedent("\n".join(rest))]) for head, *rest in requests)
    wanted = (_EMPTY_CHECKBOX.sub("", text).strip() for text in texts if text[:3].lower() != "[x]")
    return list(filter(None, wanted))


def _classify_lines(text: str, file: Path) -> tuple[list[str], set[int], set[int]]:
    """The lines, the numbers of those that start a request, and the numbers of those in code.

    Comments, rules and the requests' list markers are removed from the lines.
    """
    lines = text.split("\n")
    items: set[int] = set()
    code: set[int] = set()
    margin = None
    for token in _parse_blocks(text.translate(_AS_MARKDOWN) + "\n"):
        if token.map is None:
            continue
        start, end = token.map
        if token.type == "list_item_open" and token.level == 1:
            # Markdown nests an item only from its parent's text on. People indent less than that.
            indent = len(lines[start]) - len(lines[start].lstrip())
            margin = indent if margin is None else margin
            if indent <= margin:
                items.add(start)
                lines[start] = lines[start][indent + len(token.info + token.markup) :].lstrip()
        elif token.type == "fence":
            if end == len(lines) and token.content.count("\n") == end - start - 1:
                cause = f"{file}:{start + 1}: this block of code is never closed."
                raise InputError(cause, f"End it with {token.markup}.")
            code.update(range(start, end))
        elif token.type in ("html_block", "hr"):
            after = lines[end - 1].partition("-->")[2].lstrip()
            lines[start:end] = [*[""] * (end - start - 1), after]
        elif token.type == "line" and not lines[start].strip("= "):
            lines[start] = ""
    return lines, items, code


def _parse_blocks(text: str) -> list[Token]:
    """Markdown's lists, fenced code, rules and comments. Any other line is a token of its own.

    A paragraph or a block of HTML would swallow the requests on the lines after it.
    """

    def comment(state: StateBlock, start: int, end: int, silent: bool) -> bool:
        is_comment = state.src.startswith("<!--", state.bMarks[start] + state.tShift[start])
        return is_comment and html_block(state, start, end, silent)

    def single_line(state: StateBlock, start: int, _end: int, _silent: bool) -> bool:
        state.line = start + 1
        state.push("line", "", 0).map = [start, state.line]
        return True

    parser = MarkdownIt("zero", {"html": True, "maxNesting": 100})
    parser.block.ruler.at("html_block", comment)
    parser.block.ruler.at("paragraph", single_line)
    return parser.enable(["list", "fence", "hr", "html_block"]).parse(text)


def _with_playbook(item: QueueItem, playbooks: Collection[str]) -> QueueItem:
    if item.playbook:
        spelt = _playbook(item.playbook, playbooks) or item.playbook
        return item.model_copy(update={"playbook": spelt})
    prefix, _, rest = item.request.partition(":")
    named = _playbook(prefix, playbooks)
    if not (named and rest.strip("*` \n")):
        return item
    return QueueItem.model_construct(
        request=rest.removeprefix("**").strip(), playbook=named, name=item.name
    )


def _playbook(word: str, playbooks: Collection[str]) -> str | None:
    return {name.lower(): name for name in playbooks}.get(word.strip("*` ").lower())
