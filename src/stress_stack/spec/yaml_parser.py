"""Parse YAML into values that keep their places in the text, and explain a syntax error.

This drives the parser inside strictyaml by its events. strictyaml's public `load` keeps no columns
or spans, which errors and edits need, and takes several times as long.
"""

import re
from typing import Any

from strictyaml.ruamel import events
from strictyaml.ruamel.error import MarkedYAMLError
from strictyaml.ruamel.parser import Parser
from strictyaml.ruamel.reader import Reader
from strictyaml.ruamel.resolver import VersionedResolver
from strictyaml.ruamel.scanner import Scanner

from stress_stack.domain.errors import SpecError
from stress_stack.domain.prose import quote
from stress_stack.spec.files import LINE_END, SpecText
from stress_stack.spec.yaml_nodes import (
    YamlList,
    YamlMapping,
    YamlNode,
    YamlPair,
    YamlScalar,
    is_null,
)

MAX_DEPTH = 16

_NULLS = ("", "~", "null", "Null", "NULL")
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]"
)
_PASTED_SPACE = re.compile(r"^ *(?:[\w-]+:|-)?([\xa0\u2000-\u200b\u202f\u3000])", re.MULTILINE)
_TAB = "a tab can't indent YAML. Use spaces."
_REFERENCE = (
    "anchors, aliases and tags are not supported. Put text that starts with &, * or ! in quotes."
)
_ADVICE = (
    ("mapping values are not allowed", 'Check the indentation, and quote text that holds ": ".'),
    ("expected <block end>", "Check the indentation; quote all of a value or none of it."),
    ("could not find expected ':'", 'Write "key: value", with a space after the colon.'),
    ("cannot start any token", "Put the text in quotes."),
    ("escape", "Put text that holds a backslash in single quotes."),
)


class _Parser(Reader, Scanner, Parser, VersionedResolver):  # type: ignore[misc]
    def __init__(self, source: SpecText) -> None:
        self.source = source
        Reader.__init__(self, source.text, loader=self)
        Scanner.__init__(self, loader=self)
        Parser.__init__(self, loader=self)
        VersionedResolver.__init__(self, None, loader=self)

    def scan_to_next_token(self) -> None:
        """YAML allows a tab wherever it does not indent; the library's scanner allows none."""
        super().scan_to_next_token()
        while self.peek() == "\t":
            tab = self.index
            indents = not self.source.text[tab - self.column : tab].strip()
            while self.peek() in " \t":
                self.forward()
            if indents and not self.flow_level and self.peek() not in "#\r\n\0":
                raise self.source.error(tab, _TAB)
            super().scan_to_next_token()


def parse(source: SpecText) -> YamlNode:
    if found := _UNPRINTABLE.search(source.text):
        raise source.error(found.start(), f"control character U+{ord(found[0]):04X}. Remove it.")
    parser = _Parser(source)
    root: YamlNode = YamlScalar(None)
    try:
        parser.get_event()
        while isinstance(start := parser.get_event(), events.DocumentStartEvent):
            node = _node(parser, 0)
            if not is_null(node):
                if not is_null(root):
                    raise source.error(start.start_mark.index, "a spec is one YAML document.")
                root = node
            parser.get_event()
    except MarkedYAMLError as error:
        raise _explain(source, error) from None
    except (AssertionError, ValueError, OverflowError):
        # The scanner raises these for an unknown %YAML version and for an escape past Unicode.
        raise source.error(parser.index, "this is not valid YAML.") from None
    return root


def _node(parser: _Parser, depth: int) -> YamlNode:
    source, event = parser.source, parser.get_event()
    start = event.start_mark.index
    if event.anchor is not None or event.tag is not None:
        raise source.error(start, _REFERENCE)
    if isinstance(event, events.ScalarEvent):
        return _leaf(source, event)
    if depth >= MAX_DEPTH:
        raise source.error(start, f"a spec nests at most {MAX_DEPTH} deep.")
    children = []
    while not parser.check_event(events.CollectionEndEvent):
        children.append(_node(parser, depth + 1))
    closing = parser.get_event()
    flow = bool(event.flow_style)
    if isinstance(event, events.SequenceStartEvent):
        end = closing.end_mark.index if flow else children[-1].end
        return YamlList(tuple(children), start, end, flow)
    pairs = zip(children[::2], children[1::2], strict=True)
    entries = tuple(_entry(source, key, value) for key, value in pairs)
    end = closing.end_mark.index if source.text[start] == "{" else entries[-1].value.end
    return YamlMapping(entries, start, end, flow)


def _entry(source: SpecText, key: YamlNode, value: YamlNode) -> YamlPair:
    if not isinstance(key, YamlScalar):
        raise source.error(key.start, "a key must be a name. Quote text that starts with {.")
    if re.search(r"[\ud800-\udfff]", key.text or ""):
        # pydantic can't name such a key in an error.
        raise source.error(key.start, f"a key holds a control character: {quote(key.text or '')}.")
    if value.start == value.end:
        # The parser puts an absent value at the next token, which may be many lines on.
        at = after_colon(source.text, key)
        value = YamlScalar(None, at, at)
    return YamlPair(key.text or source.text[key.start : key.end], key, value)


def after_colon(text: str, key: YamlScalar) -> int:
    colon = re.compile(r"[ \t]*:").match(text, key.end)
    return colon.end() if colon else key.end


def _leaf(source: SpecText, event: Any) -> YamlScalar:
    start, end = event.start_mark.index, event.end_mark.index
    text = event.value
    if event.style in ("|", ">"):
        end = start + len(source.text[start:end].rstrip())
        # The scanner marks each folded line end with a bell, in order to write it back later.
        text = text.replace("\a", "")
        if text and not text.endswith("\n") and not re.match(r".\d?-", source.text[start:end]):
            # The value must not depend on whether the file has a final newline.
            text += "\n"
    return YamlScalar(None if not event.style and text in _NULLS else text, start, end)


def _explain(source: SpecText, error: Any) -> SpecError:
    context, problem = error.context or "", error.problem or ""
    unfinished = "simple key" in context or "end of stream" in problem or "stream end" in problem
    at = ((unfinished and error.context_mark) or error.problem_mark).index
    if "alias" in context or "anchor" in context or "tag" in context:
        return source.error(error.context_mark.index, _REFERENCE)
    line = LINE_END.split(source.text[:at])[-1] + LINE_END.split(source.text[at:])[0]
    if line.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        return source.error(at, "a merge conflict is unresolved.")
    if line.startswith("```"):
        return source.error(at, "a Markdown fence is not YAML. Remove the line.")
    # YAML takes such a space for text, so the syntax error only shows on a later line.
    if pasted := _PASTED_SPACE.search(source.text, 0, at + 1):
        return source.error(pasted.start(1), f"{quote(pasted[1])} is not a plain space. Retype it.")
    advice = next((advice for sign, advice in _ADVICE if sign in problem), "")
    if odd := re.search(r"[^\S ]", line):
        advice = f"The line holds {quote(odd[0])}; use plain spaces."
    reason = f"{problem} {context}".strip()
    return source.error(at, f"not valid YAML: {reason}. {advice}".rstrip())
