"""YAML values that keep their places in the text."""

from collections.abc import Mapping
from dataclasses import dataclass

from stress_stack.spec.yaml_writer import as_text

Data = str | None | list["Data"] | dict[str, "Data"]


@dataclass(frozen=True)
class YamlScalar:
    text: str | None
    start: int = 0
    end: int = 0


@dataclass(frozen=True)
class YamlList:
    items: tuple["YamlNode", ...]
    start: int = 0
    end: int = 0
    flow: bool = False


@dataclass(frozen=True)
class YamlPair:
    name: str
    key: YamlScalar
    value: "YamlNode"


@dataclass(frozen=True)
class YamlMapping:
    entries: tuple[YamlPair, ...]
    start: int = 0
    end: int = 0
    flow: bool = False

    def get(self, name: str) -> YamlPair | None:
        return next((entry for entry in self.entries if entry.name == name), None)


YamlNode = YamlScalar | YamlList | YamlMapping


def is_null(node: YamlNode) -> bool:
    return isinstance(node, YamlScalar) and node.text is None


def from_data(value: object) -> YamlNode:
    if isinstance(value, Mapping):
        return YamlMapping(
            tuple(
                YamlPair(str(name), YamlScalar(str(name)), from_data(value[name])) for name in value
            )
        )
    if isinstance(value, list | tuple):
        return YamlList(tuple(map(from_data, value)))
    return YamlScalar(None if value is None else as_text(value))


def to_data(node: YamlNode) -> Data:
    if isinstance(node, YamlMapping):
        # Of two equal names the first counts, as in `YamlMapping.get`.
        data: dict[str, Data] = {}
        for entry in node.entries:
            data.setdefault(entry.name, to_data(entry.value))
        return data
    return [to_data(item) for item in node.items] if isinstance(node, YamlList) else node.text
