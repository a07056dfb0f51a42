"""What validation finds when it lays two scorecards side by side. It compares aggregates alone."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass

from ab_assets.documents import Document
from ab_assets.scorecard.card import NO_TEST_IN_A_FOLD, Card, Result

PRECISION = 1e-9
_SAME_VALUE = 1e-6  # nearer than other rows would bring it, and no nearer than 32-bit floats do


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
    size: float | None = None  # a relative difference, or for decision and sensitivity a difference in z


@dataclass(frozen=True)
class Validation:
    checked: str
    findings: list[Finding]

    def to_dict(self) -> Document:
        return {"ok": not self.findings, "checked": self.checked, "findings": list(map(asdict, self.findings))}


def _paired(ours: Card, theirs: Card) -> Iterator[tuple[str, Result, Result]]:
    def named(card: Card) -> dict[str, Result]:
        return {
            f"`{r.metric}` for {r.variant}" + (f" in segment {r.segment}" if r.segment else ""): r for r in card.results
        }

    other = named(theirs)
    return ((name, result, other[name]) for name, result in named(ours).items() if name in other)


def _gap(ours: float | None, theirs: float | None, floor: float = 0.0) -> float:
    """Relative to theirs, or to `floor` where theirs is nearer to 0 than that."""
    if ours is None or theirs is None:
        return 0.0 if ours is theirs else -1.0 if ours is None else 1.0
    return (ours - theirs) / (max(abs(theirs), floor) or abs(ours) or 1.0)


def _arm_gaps(ours: Result, theirs: Result, figure: str) -> list[float]:
    # A value near 0 is judged against its own error, since any difference would be huge beside the value.
    arms = (ours.control, theirs.control), (ours.treatment, theirs.treatment)
    return [_gap(getattr(a, figure), getattr(b, figure), (b.se or 0.0) if figure == "value" else 0.0) for a, b in arms]


def precision_findings(region: str, split: Card, whole: Card, what: str) -> list[Finding]:
    """The largest difference, if it is more than rounding. `what` ends the sentence."""
    gaps = [(_gap(sum(split.units.values()), sum(whole.units.values())), "the number of units")]
    gaps.append((_gap(len(split.results), len(whole.results)), "the number of results"))
    counted = (name for name, check in whole.health.items() if "count" in check)
    gaps += [(_gap(split.health[name]["count"], whole.health[name]["count"]), name) for name in counted]
    for name, ours, theirs in _paired(split, whole):
        gaps += [
            (gap, f"the {key} of {name}") for key in ("units", "value", "sd") for gap in _arm_gaps(ours, theirs, key)
        ]
        gaps.append((_gap(ours.z, theirs.z, 1.0), f"the z of {name}"))
        # Far out in the tail, p magnifies any error in z by z squared.
        gaps.append((_gap(ours.p, theirs.p) / max((theirs.z or 0) ** 2, 1), f"the p of {name}"))
    gap, figure = max(gaps, key=lambda pair: abs(pair[0]))
    if abs(gap) <= PRECISION:
        return []
    return [Finding("precision", region, f"In {region}, {figure} is off by a relative {gap:+.1e} {what}.", gap)]


@dataclass(frozen=True)
class Sides:
    """Each region's scorecard, from its own pipeline and from the copy's units with its tag."""

    ours: dict[str, Card]
    copy: dict[str, Card]
    summarised: frozenset[str]  # regions that send summaries, which need not supply every metric

    def sizes(self, region: str) -> tuple[int, int]:
        return size_of(self.ours[region]), size_of(self.copy[region])

    def furthest(self, names: list[str]) -> str | None:
        """The region that moves those results most: by its shift in z, weighted as in the merge."""
        shifts = [
            (abs(_z(ours) - _z(theirs)) * max(self.sizes(region)) ** 0.5, region)
            for region in self.ours
            for name, ours, theirs in _paired(self.ours[region], self.copy[region])
            if name in names
        ]
        shift, region = max(shifts, default=(0.0, None))
        return region if shift > 1e-3 else None


def size_of(card: Card) -> int:
    return sum(card.units.values())


def _z(result: Result) -> float:
    return result.diff / result.se if result.diff and result.se else 0.0


def count_findings(sides: Sides, untagged: int, tolerance: float) -> Iterator[Finding]:
    """`untagged` counts the copy's units whose tag is no region's."""
    sizes = {region: sides.sizes(region) for region in sides.ours}
    extra = {region: ours - theirs for region, (ours, theirs) in sizes.items()}
    for region, (ours, theirs) in sizes.items():
        gap, difference = _gap(ours, theirs), extra[region]
        if abs(gap) <= tolerance:
            continue
        elsewhere = extra | {"no known region": -untagged}
        opposite = {other: count for other, count in elsewhere.items() if count * difference < 0}
        if 2 * abs(sum(opposite.values())) >= abs(difference):
            others = ", ".join(f"{other} ({count:+,})" for other, count in opposite.items())
            kind, cause = "mistagged", f"The opposite holds for {others}: a data centre probably has the wrong tag"
        elif difference < 0:
            kind, cause = "lost", "Its pipeline is probably dropping users or files"
        else:
            kind, cause = "overlap", "Some are probably in another region too"
        counts = f"{region} adds {ours:,} units to the merge, and the copy gives it {theirs:,} ({gap:+.1%})"
        yield Finding(kind, region, f"{counts}. {cause}.", gap)


def total_findings(
    merged: int, whole: int, shared: Callable[[], dict[str, tuple[int, int]]], tolerance: float
) -> Iterator[Finding]:
    """What no single region's count shows. `shared` gives the copy's units of each region: twice tagged, and all."""
    gap = _gap(merged, whole)
    if abs(gap) <= tolerance:
        return
    counts = f"The merge has {merged:,} units and the copy {whole:,} ({gap:+.1%})"
    if gap < 0:
        yield Finding("lost", None, f"{counts}. The copy tags the rest with no region of this experiment.", gap)
        return
    twice = {region: sizes for region, sizes in shared().items() if sizes[0] > 0}
    for region, (count, size) in twice.items():
        yield Finding(
            "overlap", region, f"{counts}. {count:,} units of {region} are in another region too.", count / size
        )
    if not twice:
        yield Finding("overlap", None, f"{counts}. Some are probably in two regions.", gap)


def value_findings(sides: Sides, tolerances: Tolerances) -> Iterator[Finding]:
    """For each region with the right number of units, each metric's largest difference."""
    for region in sides.ours:
        if abs(_gap(*sides.sizes(region))) > tolerances.counts:
            continue
        worst: dict[str, Finding] = {}
        for _, ours, theirs in _paired(sides.ours[region], sides.copy[region]):
            unsupplied = region in sides.summarised and ours.control.value is None
            if not unsupplied and (found := _value_finding(region, ours, theirs, tolerances)):
                worst[ours.metric] = max(worst.get(ours.metric, found), found, key=lambda f: abs(f.size or 0))
        yield from worst.values()


def _value_finding(region: str, ours: Result, theirs: Result, tolerances: Tolerances) -> Finding | None:
    gaps = {figure: max(_arm_gaps(ours, theirs, figure), key=abs) for figure in ("units", "value", "sd")}
    limits = {"units": tolerances.counts, "value": tolerances.values, "sd": tolerances.values}
    figure = next((figure for figure, gap in gaps.items() if abs(gap) > limits[figure]), None)
    same_values = abs(gaps["value"]) < _SAME_VALUE and not gaps["units"]
    kind, cause = "drift", "The two pipelines probably filter, drop or convert rows differently"
    if figure == "sd" and same_values and ours.control.low is None:
        kind, cause = "precision", "Its values agree, so its variance probably comes from raw sums of squares"
    elif not figure and same_values and gaps["value"] and abs(_z(ours) - _z(theirs)) > tolerances.z:
        figure, gaps["diff"] = "diff", _gap(ours.diff, theirs.diff, theirs.se or 0.0)
        kind, cause = "precision", "Its values agree to six digits, so they are probably rounded, as 32-bit floats are"
    if not figure:
        return None
    found = f"In {region}, the {figure} of `{ours.metric}` is {gaps[figure]:+.1%} off the copy's"
    if theirs.control.value is not None and ours.control.value is None:
        found = f"In {region}, `{ours.metric}` has no value, though the copy gives it one"
    return Finding(kind, region, f"{found}. {cause}.", gaps[figure])


def _lost_test_to_folding(result: Result) -> bool:
    return NO_TEST_IN_A_FOLD in (result.note or "")


def decision_findings(merged: Card, copy: Card, sides: Sides, tolerances: Tolerances) -> Iterator[Finding]:
    """The guardrail check, then the sensitivity check.

    The copy is folded as one region, so it can have a test that the merge withholds. That is no fault of the data.
    """
    paired = {name: (ours, theirs) for name, ours, theirs in _paired(merged, copy)}
    pairs = {name: both for name, both in paired.items() if len(set(map(_lost_test_to_folding, both))) == 1}
    same_tests_decide = all(name in pairs for name, (ours, _) in paired.items() if ours.role)
    shifts = {name: _z(ours) - _z(theirs) for name, (ours, theirs) in pairs.items()}

    def finding(kind: str, names: list[str], message: str) -> Finding:
        region = sides.furthest(names)
        blame = f" Most of the difference comes from {region}." if region else ""
        return Finding(kind, region, f"{message}.{blame}", max(map(shifts.__getitem__, names), key=abs, default=None))

    if merged.verdict != copy.verdict and same_tests_decide:
        deciding = [name for name, (ours, _) in pairs.items() if ours.role]
        verdicts = f"The merged verdict is {merged.verdict}, and the copy's is {copy.verdict}"
        yield finding("decision", deciding, verdicts)
    for name, (ours, theirs) in pairs.items():
        if ours.role and ours.outcome != theirs.outcome:
            outcomes = [result.outcome or "not significant" for result in (ours, theirs)]
            yield finding("decision", [name], f"{name} is {outcomes[0]} when merged, and {outcomes[1]} in the copy")
        if ours.z is not None and theirs.z is not None and abs(shifts[name]) > tolerances.z:
            moves = f"z moves from {theirs.z:.2f} to {ours.z:.2f}, p from {theirs.p:.2g} to {ours.p:.2g}"
            yield finding("sensitivity", [name], f"From the copy to the merge, for {name}, {moves}")
