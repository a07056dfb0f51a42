"""`include`: more sources, lookups, metrics and experiments, from files that teams keep for themselves."""

import glob
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ab_assets.config import limits
from ab_assets.config.yaml_tree import KeyPath, YamlTree
from ab_assets.errors import InputError, did_you_mean

Faults = dict[KeyPath, str]  # what is left out of the config, and why
_SECTIONS = ("sources", "lookups", "metrics", "experiments")


def included_files(path: Path, patterns: Sequence[str]) -> list[Path]:
    """The files that the patterns match, beside the config at `path`."""
    found = (path.parent / name for pattern in patterns for name in _matches(path, pattern))
    return [file for real, file in {file.resolve(): file for file in found}.items() if real != path.resolve()]


def _matches(path: Path, pattern: str) -> list[str]:
    return sorted(glob.glob(pattern, root_dir=path.parent, recursive=True))  # noqa: PTH207 (Path.glob refuses `/x`)


def add_includes(tree: YamlTree, values: dict[str, Any], patterns: Sequence[str]) -> Faults:
    """Adds the files' sections to `values`. A file that cannot be taken as it is, is left out whole."""
    faults: Faults = {}
    for place, pattern in enumerate(patterns):
        # A folder of teams may be empty for now, but one that is not there is a slip.
        if not _matches(tree.path, pattern) and not ("*" in pattern and _matches(tree.path, str(Path(pattern).parent))):
            faults["include", place] = tree.describe(("include", place), f"no file matches {pattern}. Mend the path.")
    files = included_files(tree.path, patterns)
    if len(files) > limits.INCLUDED_FILES:
        raise InputError(tree.describe(("include",), f"this matches over {limits.INCLUDED_FILES} files, the limit."))
    own = {
        (section, name) for section in _SECTIONS if isinstance(values.get(section), dict) for name in values[section]
    }
    for file in files:
        part, sections = YamlTree(file), {}
        try:
            sections = _sections(part)
            _require_new(tree, part, sections, own)
        except InputError as error:
            faults["include", str(file)] = str(error)
            names = [(section, name) for section in ("metrics", "experiments") for name in sections.get(section, ())]
            faults |= {key: str(error) for key in names if key not in own}
        else:
            faults |= _add(tree, values, part, sections)
        tree.contents |= part.contents
    return faults


def _sections(part: YamlTree) -> dict[str, dict[str, Any]]:
    sections = part.load()
    if not isinstance(sections, dict):
        raise InputError(part.describe((), f"write keys and values here. The keys are {', '.join(_SECTIONS)}."))
    for section, names in sections.items():
        if section not in _SECTIONS:
            mend = did_you_mean(section, _SECTIONS) or " Move this key to ab.yaml."
            raise InputError(part.describe((section,), f"an included file holds only {', '.join(_SECTIONS)}.{mend}"))
        if not isinstance(names, dict):
            raise InputError(part.describe((section,), "write keys and values here, such as {name: value}."))
    return sections


def _require_new(
    tree: YamlTree, part: YamlTree, sections: dict[str, dict[str, Any]], own: set[tuple[str, str]]
) -> None:
    for key in ((section, name) for section, names in sections.items() for name in names):
        if key in own:
            raise InputError(_twice(tree, part, key))


def _twice(tree: YamlTree, part: YamlTree, key: KeyPath) -> str:
    return part.describe(key, f"this is also defined in {tree.place(key)}. Remove or rename one.")


def _add(tree: YamlTree, values: dict[str, Any], part: YamlTree, sections: dict[str, dict[str, Any]]) -> Faults:
    """Of two included files that define one name, neither is taken to be the right one."""
    faults: Faults = {}
    for section, names in sections.items():
        if isinstance(known := values.setdefault(section, {}), dict):
            faults |= {(section, name): _twice(tree, part, (section, name)) for name in names if name in known}
            known |= names
            tree.files |= {(section, name): part.path for name in names}
    tree.lines |= {key: line for key, line in part.lines.items() if len(key) > 1}
    tree.lines = {key: line for key, line in part.lines.items() if len(key) == 1} | tree.lines
    return faults
