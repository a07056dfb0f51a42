"""YAML as plain values that remember their lines. Scalars stay as typed, so a variant named `no` or `2.0` is that."""

from collections import ChainMap
from dataclasses import dataclass, field
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from ab_assets.config import limits
from ab_assets.errors import InputError

KeyPath = tuple[str | int, ...]

_SECTIONS_OF_NAMES = {("regions",), ("sources",), ("lookups",), ("metrics",), ("experiments",)}


@dataclass
class YamlTree:
    path: Path
    lines: dict[KeyPath, int] = field(default_factory=dict)
    files: dict[KeyPath, Path] = field(default_factory=dict)  # where each included source, metric or experiment stands
    contents: dict[Path, bytes] = field(default_factory=dict)  # of each file, as it was read

    def place(self, key: KeyPath) -> str:
        """A missing key is placed on the line of the section that lacks it."""
        line = next((self.lines[key[:n]] for n in range(len(key), 0, -1) if key[:n] in self.lines), 1)
        return f"{self.files.get(key[:2], self.path)}, line {line}"

    def describe(self, key: KeyPath, problem: str) -> str:
        name = ".".join(str(part) for part in key if isinstance(part, str))
        return f"{self.place(key)}: {name + ': ' if name else ''}{problem}"

    def load(self) -> object:
        try:
            if self.path.stat().st_size > limits.CONFIG_BYTES:
                raise InputError(f"{self.path} is over {limits.CONFIG_BYTES // 1024} KB. Split it with `include`.")
            yaml = YAML(typ="safe", pure=True)
            yaml.max_depth = limits.CONFIG_DEPTH
            self.contents[self.path] = self.path.read_bytes()
            root = yaml.compose(self.contents[self.path])
        except OSError as error:
            raise InputError(
                f"Cannot read {self.path}: {error.strerror}. Name the config with --config, "
                "or draft one with `ab-assets init FILE`."
            ) from None
        except MarkedYAMLError as error:
            raise InputError(self._syntax(error)) from None
        except YAMLError:
            raise InputError(f"{self.path} is not text that YAML allows. Save it as UTF-8.") from None
        return {} if root is None else self._value(root, ())

    def _syntax(self, error: MarkedYAMLError) -> str:
        line = error.problem_mark.line + 1
        if "depth" in str(error.problem):
            return f"{self.path}, line {line}: nested more than {limits.CONFIG_DEPTH} deep. Flatten it."
        began = f" in what begins on line {error.context_mark.line + 1}" if error.context_mark else ""
        return (
            f"{self.path}, line {line}: not valid YAML: {error.problem}{began}. Indent with spaces, and put quotes "
            "around text that starts with * or % or holds a colon, comma or bracket."
        )

    def _value(self, node: Node, key: KeyPath) -> object:
        self.lines.setdefault(key, node.start_mark.line + 1)
        if len(key) > limits.CONFIG_DEPTH or len(self.lines) > limits.CONFIG_VALUES:
            raise InputError(self.describe(key[:1], "its aliases expand too far. Write the values out."))
        if isinstance(node, SequenceNode):
            return [self._value(item, (*key, index)) for index, item in enumerate(node.value)]
        if isinstance(node, MappingNode):
            return self._mapping(node, key)
        if "\0" in node.value:
            raise InputError(self.describe(key, "this holds a NUL character. Remove it."))
        # In `goals: [null]` and `nulls: NULL`, the word is a name.
        is_name = bool(key) and (isinstance(key[-1], int) or key[-1] == "nulls") and node.value
        return None if str(node.tag).endswith(":null") and not is_name else node.value

    def _mapping(self, node: MappingNode, key: KeyPath) -> dict[str, object]:
        inherited: dict[str, object] = {}
        own: dict[str, object] = {}
        for name_node, value_node in node.value:
            line = name_node.start_mark.line + 1
            if not isinstance(name_node.value, str):
                raise InputError(f"{self.path}, line {line}: a key must be plain text. Put quotes around it.")
            name = name_node.value.strip()
            if name in own:
                raise InputError(
                    f"{self.path}, line {line}: the key `{name}` is written twice, "
                    f"here and on line {self.lines[*key, name]}. Remove one."
                )
            self.lines[*key, name] = line
            value = self._value(value_node, (*key, name))
            merged = value if isinstance(value, list) else [value]
            if name == "<<" and all(isinstance(each, dict) for each in merged):
                inherited = dict(ChainMap(*merged))
            else:
                own[name] = value
        # A key with nothing after it is as good as omitted, but a name with nothing after it is a slip.
        of_names = key in _SECTIONS_OF_NAMES or (key[:1] == ("experiments",) and key[2:][-1:] == ("variants",))
        return {name: value for name, value in (inherited | own).items() if value is not None or of_names}
