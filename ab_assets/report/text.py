"""Users' text, made safe to show."""

import re

# Controls, line breaks, changes of direction and lone surrogates. Wide spaces and joiners belong to ordinary names.
_STEERING = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_RIGHT_TO_LEFT = r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff]"
_WORD = rf"\w*{_RIGHT_TO_LEFT}(?:{_RIGHT_TO_LEFT}|[\w\u200c\u200d])*"
# A name of right-to-left words, which may end in a whole number. Left alone, it takes over the signs around it.
RIGHT_TO_LEFT_NAME = re.compile(rf"((?<!\w){_WORD}(?:[ -](?:{_WORD}|\d+(?![\d%]|[.,:-]\d)))*)")


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return _STEERING.sub(lambda found: repr(found[0])[1:-1], text)


def aligned(rows: list[dict[str, str]]) -> str:
    """A table whose headings are the rows' keys."""
    lines = [[printable(cell) for cell in line] for line in (rows[0], *(row.values() for row in rows))]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def joined(separator: str, *parts: str | bool | None) -> str:
    """Joins the parts that are text. The others stand for a part that does not apply."""
    return separator.join(part for part in parts if part and isinstance(part, str))
