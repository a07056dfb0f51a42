"""Plain text for a terminal."""

import re

# Controls, line breaks, changes of direction and lone surrogates. Wide spaces and joiners belong to ordinary names.
_STEERING = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return _STEERING.sub(lambda found: repr(found[0])[1:-1], text)


def aligned(rows: list[dict[str, str]]) -> str:
    """A table whose headings are the rows' keys."""
    lines = [[printable(cell) for cell in line] for line in (rows[0], *(row.values() for row in rows))]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
