"""Sending a service only the fields that it accepts. Many refuse a request for an unknown one."""

import re
from collections.abc import Collection, Mapping
from typing import Any

_OPENROUTERS_OWN = ("provider", "reasoning", "cache_control")
_ESSENTIAL = (
    *("model", "messages", "input", "system", "instructions", "tools", "stream", "store"),
    *("response_format", "max_output_tokens"),
)
_OTHER_NAMES = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_UNWANTED = re.compile(
    r"unrecogni[sz]ed|unknown|unsupported|unexpected|extra.(inputs|field|forbidden)"
    r"|not (support|permitted|allowed)",
    re.IGNORECASE,
)


def chat_for(body: Mapping[str, Any], is_openrouter: bool) -> dict[str, Any]:
    """A chat completion's request, with OpenRouter's extensions only for OpenRouter."""
    return {k: v for k, v in body.items() if is_openrouter or k not in _OPENROUTERS_OWN}


class RefusedFields:
    """Learns from a service's refusals which fields to leave out. Safe to share between threads."""

    def __init__(self) -> None:
        self._refused: set[tuple[str, str, str]] = set()

    def fitted(self, path: str, body: Mapping[str, Any]) -> dict[str, Any]:
        fitted = dict(body)
        for name in body:
            if (path, str(body.get("model")), name) in self._refused:
                value = fitted.pop(name)
                if name in _OTHER_NAMES:
                    fitted[_OTHER_NAMES[name]] = value
        return fitted

    def learn(self, path: str, sent: Mapping[str, Any], said: str, kept: Collection[str]) -> bool:
        """Whether the refusal names fields that can go. The user chose those that are `kept`."""
        if not _UNWANTED.search(said):
            return False
        model = str(sent.get("model"))
        named = {
            name
            for name in sent.keys() - {*_ESSENTIAL, *kept}
            if re.search(rf"(?<![\w/-]){re.escape(name)}(?![\w/-])", said)
        }
        # A limit is never dropped, and it goes by its other name only if that has not failed too.
        named -= {
            name for name, other in _OTHER_NAMES.items() if (path, model, other) in self._refused
        }
        if "/chat/" not in path:
            named -= _OTHER_NAMES.keys()
        self._refused |= {(path, model, name) for name in named}
        return bool(named)
