"""Finding the JSON answer in an agent's report, and checking it against its expected shape."""

import json
import re

from pydantic import ValidationError

from stress_stack.store.values import typed

_MOST_CHARACTERS = 1_000_000


# A NUL or half of a surrogate pair can't be written to a command, a commit or a file. The first
# group matches the escapes that must be kept.
_UNWRITABLE = re.compile(r"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\u0000|\\ud[89a-f]..|\0")


class AnswerRefusedError(Exception):
    """The answer can't be used. Its author is told why, and asked again."""


def read_answer[T](shape: type[T], key: str, report: str) -> T:
    """Reads the last JSON object in `report` that has `key`.

    It may be fenced or stand among prose.
    """
    text = _UNWRITABLE.sub(lambda match: match[1] or "\ufffd", report[-_MOST_CHARACTERS:])
    found, end = None, 0
    decoder = json.JSONDecoder(strict=False)
    fault = f'It holds no JSON object with the key "{key}".'
    for start in (opening.start() for opening in re.finditer(r'\{\s*"', text)):
        if start >= end:
            try:
                value, end = decoder.raw_decode(text, start)
                found = value if key in value else found
            except json.JSONDecodeError as error:
                end = error.pos
                # An earlier draft must not stand in for a last answer that is malformed.
                if f'"{key}"' in text[start:end]:
                    found, fault = None, f"Its JSON is malformed: {error}."
            except (RecursionError, ValueError):
                raise AnswerRefusedError(
                    "Its JSON is too deep, or has too long a number."
                ) from None
    if found is None:
        raise AnswerRefusedError(fault)
    try:
        return typed(shape, json.loads(json.dumps(found), object_hook=_without_nulls))
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:8])
        raise AnswerRefusedError(f"Its JSON does not fit: {'; '.join(faults)}.") from None


def _without_nulls(fields: dict[str, object]) -> dict[str, object]:
    """Models write null where they have nothing to say, so null means the default."""
    return {name: value for name, value in fields.items() if value is not None}
