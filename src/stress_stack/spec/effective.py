"""The values in effect once the layers are merged, spelt as a spec would spell them."""

from dataclasses import dataclass

from stress_stack.domain.errors import SpecError
from stress_stack.spec.loader import LoadedSpec, dotted_values
from stress_stack.spec.schema import find_key
from stress_stack.spec.yaml_writer import Indentation, as_text, inline, spans_lines

_STRONGEST_FIRST = ("flag", "local", "project", "user", "default")


@dataclass(frozen=True)
class Setting:
    key: str
    value: object
    layer: str

    @property
    def text(self) -> str:
        """Text is shown without quotes, for a shell to use, and anything else as YAML."""
        if spans_lines(self.value):
            return "\n".join(Indentation().block(self.value, 0))
        return as_text(self.value) if isinstance(self.value, str) else inline(self.value)


def as_data(loaded: LoadedSpec) -> object:
    return loaded.spec.as_written()


def get(loaded: LoadedSpec, dotted: str) -> Setting:
    """One key or section. A section's layer is the strongest that sets a key in it."""
    value = as_data(loaded)
    for name in dotted.split("."):
        if not isinstance(value, dict) or name not in value:
            find_key(dotted)  # A misspelt key has a better error.
            raise SpecError(f"{dotted} is not set, and has no default.")
        value = value[name]
    layers = {layer for key, layer in loaded.origins.items() if f"{key}.".startswith(f"{dotted}.")}
    return Setting(dotted, value, min(layers, key=_STRONGEST_FIRST.index))


def table(loaded: LoadedSpec) -> str:
    """A line for each key: its layer, its name and its value."""
    rows = dotted_values(loaded.spec)
    width, lines = max(map(len, rows)), []
    for key, value in rows.items():
        items = value if isinstance(value, list) and spans_lines(value) else []
        first, *rest = [f"- {inline(item)}" for item in items] or [inline(value)]
        head = f"{loaded.origins[key]:<7}  {key:<{width}}  "
        lines += [head + first, *(" " * len(head) + line for line in rest)]
    return "\n".join(lines)
