"""Decisions: what a team did with an experiment, kept with the scorecard that it went by."""

from contextlib import suppress
from dataclasses import asdict
from datetime import date
from typing import get_args

from ab_assets import documents
from ab_assets.config.calendar import now, timestamp
from ab_assets.config.names import unknown_name
from ab_assets.documents import DamagedError, Document
from ab_assets.errors import InputError, NotReadyError
from ab_assets.host import Host
from ab_assets.locks import locked
from ab_assets.metrics.experiment import Experiment
from ab_assets.scorecard.standing import Choice, Decision, Labels
from ab_assets.scorecard.store import ScorecardStore, read_decision


def labels_of(experiment: Experiment) -> Labels:
    spec = experiment.spec
    descriptions = {name: text for name, metric in experiment.metrics.items() if (text := metric.spec.description)}
    return Labels(spec.owner, spec.hypothesis, tuple(spec.tags), descriptions)


def decided_experiments(host: Host) -> list[str]:
    names: list[str] = []
    for path in sorted(host.layout.decisions.glob("*.json")):
        with suppress(DamagedError):  # `show` of its experiment reports it
            names += filter(None, [read_decision(path).get("experiment")])
    return names


def decision_of(store: ScorecardStore) -> tuple[Decision, Labels] | None:
    """The decision, and the experiment's labels as they were then."""
    if not store.decided:
        return None
    decision, labels = store.decided["decision"], store.decided["labels"]
    return (
        Decision(**decision | {"day": date.fromisoformat(decision["day"])}),
        Labels(**labels | {"tags": tuple(labels["tags"])}),
    )


def decide(host: Host, name: str, choice: Choice, why: str, variant: str | None) -> Decision:
    """Records a decision, and freezes the newest global scorecard."""
    if choice not in get_args(Choice):
        raise InputError(f"A decision is one of {', '.join(get_args(Choice))}, and not `{choice}`.")
    if not why.strip():
        raise InputError("Say why, with --why. It is what a later reader has to go by.")
    with locked(host.layout.global_store):
        store = ScorecardStore(host.layout.global_store, name)
        if store.decided:
            earlier = store.decided["decision"]
            raise InputError(f"`{name}` was decided at {earlier['at']}: {earlier['choice']}. Reopen it with --undo.")
        labels = labels_of(host.experiment(name))
        if not (days := store.days()):
            raise NotReadyError(f"`{name}` has no global scorecard to decide on. Run `ab-assets run` first.")
        stored = store.read(days[-1])
        decision = Decision(
            choice, _shipped(stored["scorecard"], choice, variant), why.strip(), timestamp(now()), days[-1]
        )
        record = {"experiment": name, "decision": asdict(decision), "labels": asdict(labels), "stored": stored}
        documents.write(store.decision_path, record)
        store.batches.withdraw(store.batches.days())  # they will not be fitted now, and are not to be kept
    return decision


def _shipped(card: Document, choice: Choice, variant: str | None) -> str | None:
    _, *treatments = card["units"]
    if choice != "ship":
        if variant:
            raise InputError("--variant names the arm that ships. Leave it out, or decide `ship`.")
        return None
    variant = variant or (treatments[0] if len(treatments) == 1 else card["winner"])
    if variant is None:
        raise InputError(f"Name the arm that ships with --variant: {', '.join(treatments)}.")
    if variant not in treatments:
        raise InputError(f"In `{card['experiment']}`, {unknown_name('treatment', variant, treatments)}")
    return variant


def reopen(host: Host, name: str) -> None:
    """Takes a decision back. The next run brings the experiment's scorecards up to date."""
    with locked(host.layout.global_store):
        path = ScorecardStore(host.layout.global_store, name).decision_path
        if not path.exists():
            raise InputError(f"`{host.experiment(name).name}` is not decided, so there is nothing to undo.")
        path.unlink()
