"""A region's audit as text. The JSON has each file; this sums them up by the day on which they left."""

from itertools import groupby

from ab_assets.documents import Document
from ab_assets.report.text import aligned, printable


def audit_text(audit: Document) -> str:
    source = "ab.yaml" if audit["policy"] is None else "ab.yaml and _POLICY.yaml"
    floors = f"min_units {audit['min_units']} and min_segment_units {audit['min_segment_units']}"
    blocks = [printable(f"{audit['region']} exports under {floors}, by {source}.")]
    blocks += map(printable, audit["problems"])
    exports = sorted(audit["exports"], key=_line)
    blocks.append(
        aligned([_row(list(files)) for _, files in groupby(exports, _line)]) if exports else "Nothing has left."
    )
    labels: dict[tuple[str, str], set[str]] = {}
    for export in exports:
        for column, values in export["labels"].items():
            labels.setdefault((export["experiment"], column), set()).update(value or "(empty)" for value in values)
    named = [f"  {name}, {column}: {', '.join(sorted(values))}" for (name, column), values in sorted(labels.items())]
    unlogged = [f"  {file}" for file in audit["unlogged"]]
    for title, lines in ("Values that have left:", named), ("In the exchange, but not in the log:", unlogged):
        if lines:
            blocks.append("\n".join(map(printable, [title, *lines])))
    return "\n\n".join(blocks)


def _line(export: Document) -> tuple[str, str, str, int, int]:
    what = export["experiment"] or "", export["part"]
    return export["at"][:10], *what, export["min_units"], export["min_segment_units"]


def _row(files: list[Document]) -> dict[str, str]:
    last = files[-1]
    days = sorted({file["day"] for file in files if file["day"]})
    return {
        "last sent": last["at"],
        "experiment": last["experiment"] or "-",
        "part": last["part"],
        "days": " to ".join(dict.fromkeys(days[:1] + days[-1:])) or "-",
        "files": f"{len(files):,}",
        "bytes": f"{sum(file['bytes'] for file in files):,}",
        "min_units": str(last["min_units"]),
        "min_segment_units": str(last["min_segment_units"]),
        "in the exchange": f"{sum(file['in_exchange'] for file in files):,}",
    }
