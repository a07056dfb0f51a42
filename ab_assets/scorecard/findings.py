"""What validation finds when it lays two scorecards side by side. It compares aggregates alone."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from ab_assets.documents import Document

PRECISION = 1e-9


@dataclass(frozen=True)
class Tolerances:
    counts: float = 0.01
    values: float = 0.01
    z: float = 0.5


@dataclass(frozen=True)
class Finding:
    kind: str  # precision | lost | overlap | mistagged | drift | decision | sensitivity
    region: str | None
    message: str
    size: float | None = None  # a relative difference, or for sensitivity a difference in z


@dataclass(frozen=True)
class Validation:
    checked: str
    findings: list[Finding]

    def to_dict(self) -> Document:
        return {"ok": not self.findings, "checked": self.checked, "findings": list(map(asdict, self.findings))}


def _paired(ours: Document, theirs: Document) -> Iterator[tuple[str, Document, Document]]:
    def named(card: Document) -> dict[str, Document]:
        return {
            f"`{r['metric']}` for {r['variant']}" + (f" in segment {r['segment']}" if r["segment"] else ""): r
            for r in card["results"]
        }

    other = named(theirs)
    return ((name, result, other[name]) for name, result in named(ours).items() if name in other)


def _gap(ours: float | None, theirs: float | None, floor: float = 0.0) -> float:
    """Relative to theirs, or to `floor` where theirs is nearer to 0 than that."""
    if ours is None or theirs is None:
        return 0.0 if ours is theirs else 1.0
    return (ours - theirs) / (max(abs(theirs), floor) or abs(ours) or 1.0)


def _arm_gaps(ours: Document, theirs: Document, figure: str) -> list[float]:
    # A value near 0 is judged against its own error, since any difference would be huge beside the value.
    arms = [(ours[arm], theirs[arm]) for arm in ("control", "treatment")]
    return [_gap(a[figure], b[figure], (b["se"] or 0.0) if figure == "value" else 0.0) for a, b in arms]


def precision_findings(region: str, split: Document, whole: Document, what: str) -> list[Finding]:
    gaps = [(_gap(sum(split["units"].values()), sum(whole["units"].values())), "the number of units")]
    for name, ours, theirs in _paired(split, whole):
        gaps += [
            (gap, f"the {key} of {name}") for key in ("units", "value", "sd") for gap in _arm_gaps(ours, theirs, key)
        ]
        gaps.append((_gap(ours["z"], theirs["z"], 1.0), f"the z of {name}"))
        # Far out in the tail, p magnifies any error in z by z squared.
        gaps.append((_gap(ours["p"], theirs["p"]) / max((theirs["z"] or 0) ** 2, 1), f"the p of {name}"))
    gap, figure = max(gaps, key=lambda pair: abs(pair[0]))
    if abs(gap) <= PRECISION:
        return []
    return [Finding("precision", region, f"In {region}, {figure} is off by a relative {gap:+.1e} {what}.", gap)]


def count_findings(merged: dict[str, int], copy: dict[str, int], whole: int | None, tolerance: float) -> list[Finding]:
    """`whole` counts all the copy's units, also those that it tags with no known region."""
    extra = {region: merged[region] - copy[region] for region in merged}
    findings = []
    for region, difference in extra.items():
        gap = _gap(merged[region], copy[region])
        if abs(gap) <= tolerance:
            continue
        opposite = {other: count for other, count in extra.items() if count * difference < 0}
        counts = f"{region} has {merged[region]:,} units and the copy gives it {copy[region]:,} ({gap:+.1%})"
        if 2 * abs(sum(opposite.values())) >= abs(difference):
            others = ", ".join(f"{other} ({count:+,})" for other, count in opposite.items())
            cause = f"The opposite holds in {others}: a data centre is probably tagged with the wrong region."
            findings.append(Finding("mistagged", region, f"{counts}. {cause}", gap))
        elif difference < 0:
            findings.append(
                Finding("lost", region, f"{counts}. Its pipeline is probably dropping users or files.", gap)
            )
        else:
            findings.append(Finding("overlap", region, f"{counts}. Some are probably in another region too.", gap))
    gap = _gap(sum(merged.values()), whole) if whole is not None else 0.0
    if abs(gap) > tolerance and not any(finding.kind in ("lost", "overlap") for finding in findings):
        kind, cause = ("lost", "in no region") if gap < 0 else ("overlap", "in two regions")
        counts = f"The merge has {sum(merged.values()):,} units and the copy {whole:,} ({gap:+.1%})"
        findings.append(Finding(kind, None, f"{counts}. Some are probably {cause}.", gap))
    return findings


def value_findings(region: str, merged: Document, copy: Document, tolerances: Tolerances) -> Iterator[Finding]:
    """For a region with the right units."""
    worst: dict[tuple[str, str], tuple[float, str]] = {}
    for _, ours, theirs in _paired(merged, copy):
        if ours["segment"] or ours["control"]["value"] is None:
            continue
        gaps = {figure: max(_arm_gaps(ours, theirs, figure), key=abs) for figure in ("units", "value", "sd")}
        limits = {"units": tolerances.counts, "value": tolerances.values, "sd": tolerances.values}
        figure = next((figure for figure, gap in gaps.items() if abs(gap) > limits[figure]), None)
        if figure:
            # The same values with another spread cannot come from other rows.
            kind = "precision" if figure == "sd" and abs(gaps["value"]) < 1e-6 else "drift"
            found = (gaps[figure], figure)
            worst[kind, ours["metric"]] = max(worst.get((kind, ours["metric"]), found), found, key=lambda f: abs(f[0]))
    causes = {
        "precision": "Its values agree, so its variance is probably computed from raw sums of squares or rounded.",
        "drift": "Its units agree, so the two pipelines probably filter, drop or convert rows differently.",
    }
    for (kind, metric), (gap, figure) in worst.items():
        yield Finding(kind, region, f"In {region}, the {figure} of `{metric}` is {gap:+.1%} off. {causes[kind]}", gap)


def decision_findings(merged: Document, copy: Document, tolerances: Tolerances) -> Iterator[Finding]:
    """The guardrail check, then the sensitivity check."""
    if merged["verdict"] != copy["verdict"]:
        yield Finding("decision", None, f"The merged verdict is {merged['verdict']}, and the copy's {copy['verdict']}.")
    for name, ours, theirs in _paired(merged, copy):
        if ours["segment"] or ours["control"]["value"] is None:
            continue
        if ours["role"] and ours["outcome"] != theirs["outcome"]:
            outcomes = [result["outcome"] or "not significant" for result in (ours, theirs)]
            yield Finding("decision", None, f"{name} is {outcomes[0]} when merged, and {outcomes[1]} in the copy.")
        if ours["z"] is not None and theirs["z"] is not None and math.fabs(ours["z"] - theirs["z"]) > tolerances.z:
            moves = (
                f"z moves from {theirs['z']:.2f} to {ours['z']:.2f}, and p from {theirs['p']:.2g} to {ours['p']:.2g}"
            )
            yield Finding(
                "sensitivity", None, f"From the copy to the merge, for {name}, {moves}.", ours["z"] - theirs["z"]
            )
