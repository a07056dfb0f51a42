"""Writing a draft's lines. The loader keeps scalars as typed, but editors do not, so doubtful ones are quoted."""

import json
import re

_PLAIN = re.compile(r"[^\W\d][\w./*= -]*(?<! )")
_KEYWORDS = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}


def flow(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(key)}: {flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(flow, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str) or (_PLAIN.fullmatch(value) and value.lower() not in _KEYWORDS):
        return str(value)
    return json.dumps(value, ensure_ascii=not value.isprintable())


def line(depth: int, key: str, value: object = None, comment: str = "", *, active: bool = True) -> str:
    text = f"{'  ' * depth}{'' if active else '# '}{flow(key)}:{'' if value is None else ' ' + flow(value)}"
    return f"{text:<34}  # {comment}" if comment else text
