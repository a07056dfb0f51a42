"""Alerts: what changed that people should hear of, sent once to each URL of `notify`."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from ab_assets import documents
from ab_assets.config.environment import expanded
from ab_assets.errors import InputError
from ab_assets.fingerprints import fingerprint
from ab_assets.host import Host
from ab_assets.locks import locked
from ab_assets.regional.regions import open_region
from ab_assets.report.text import printable
from ab_assets.scorecard.merge import Merge
from ab_assets.scorecard.standing import Standing
from ab_assets.scorecard.standings import standings_of

_MOST_NAMED = 10  # experiments in one message
_QUIET = fingerprint("wait", None, [])  # how every experiment begins, which is no news


class Alert(NamedTuple):
    subject: str  # what it is about: an experiment's verdict, a region's lateness, or one fault
    state: str | None  # it is sent when this changes. None while it is too early to tell
    title: str = ""
    body: str = ""


@dataclass
class Channel:
    """What one URL has been told, and is still to be."""

    states: dict[str, str] = field(default_factory=dict)
    queue: dict[str, list[str]] = field(default_factory=dict)  # title and body, by subject: only the newest of each

    def note(self, alerts: list[Alert]) -> None:
        # A fault that has cleared is news if it returns. A verdict that is withdrawn for a while is not.
        before = self.states
        self.states = {subject: state for subject, state in before.items() if subject.startswith("verdict ")}
        for subject, state, title, body in alerts:
            if state and state != before.get(subject, _QUIET):
                self.queue[subject] = [title, body]
            if known := state or before.get(subject):
                self.states[subject] = known


def _path(host: Host) -> Path:
    return host.layout.global_store / "alerts" / "channels.json"


def _channels(host: Host) -> dict[str, Channel]:
    """By a fingerprint of the URL as `ab.yaml` has it, so that no secret is stored."""
    stored = documents.read_if_whole(_path(host)).get("channels", {})
    return {key: Channel(**stored.get(key, {})) for key in map(fingerprint, host.config.notify)}


def _save(host: Host, channels: dict[str, Channel]) -> None:
    documents.write(_path(host), {"channels": {key: asdict(channel) for key, channel in channels.items()}})


def undelivered(host: Host) -> str | None:
    """Says so if a server has not taken its alerts."""
    channels = _channels(host) if host.config.notify else {}
    places = [str(place) for place, channel in enumerate(channels.values(), 1) if channel.queue]
    return f"Alerts to URL {' and '.join(places)} of `notify` have not gone through. They are kept." if places else None


def alerts_version(host: Host) -> str:
    return fingerprint(_channels(host))


def alerts_due(merge: Merge, standings: Mapping[str, Standing]) -> list[Channel]:
    """The channels with something to note or to send, as they would be once it is noted."""
    if not merge.host.config.notify:
        return []
    alerts, due = list(_alerts(merge, standings)), []
    for channel in _channels(merge.host).values():
        before = channel.states
        channel.note(alerts)
        if channel.queue or channel.states != before:
            due.append(channel)
    return due


def send_alerts(host: Host) -> None:
    """It holds no store's lock, and gives a server up at its first failure."""
    with locked(_path(host).parent):
        merge, channels = Merge(host), _channels(host)
        alerts = list(_alerts(merge, standings_of(merge)))
        for channel in channels.values():
            channel.note(alerts)
        _save(host, channels)
        faults = []
        for place, url in enumerate(host.config.notify):
            try:
                queue = channels[fingerprint(url)].queue
                for subject in _delivered(url, dict(queue)):
                    del queue[subject]
                    _save(host, channels)
            except InputError as error:
                faults.append(host.tree.describe(("notify", place), str(error)))
    if faults:
        raise InputError("\n".join(faults))


def _delivered(url: str, queue: dict[str, list[str]]) -> Iterator[str]:
    if not queue:
        return
    import apprise

    logging.getLogger("apprise").propagate = False  # its messages may quote the URL, which is a secret
    server = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False))
    if not server.add(expanded(url)):
        raise InputError("Apprise does not know this URL. Write one such as slack://… or json://host/path.")
    for subject, (title, body) in queue.items():
        if not server.notify(title=title, body=body, body_format=apprise.NotifyFormat.TEXT):
            return
        yield subject


def _alerts(merge: Merge, standings: Mapping[str, Standing]) -> Iterator[Alert]:
    waiting: dict[tuple[str | None, str | None], tuple[str, list[str]]] = {}
    for name, standing in standings.items():
        if standing.summary and not standing.decision:
            yield _verdict(merge, standing)
        for wait in standing.waits:
            if wait.kind != "pending":  # one spell of lateness is one alert, however many days it lasts
                key = wait.region, wait.text if wait.kind == "stopped" else None
                waiting.setdefault(key, (wait.text, []))[1].append(name)
    for (region, fault), (text, names) in waiting.items():
        more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        body = printable(f"{text} It holds up {', '.join(names[:_MOST_NAMED])}{more}.")
        if fault:
            title = f"Region {region} is held up" if region else "Scorecards are held up"
            yield Alert(f"fault {fingerprint(region, fault)}", "stopped", title, body)
        elif region:
            state = None if _is_catching_up(merge.host, region) else "late"
            yield Alert(f"late {region}", state, f"Region {region} is late", body)


def _verdict(merge: Merge, standing: Standing) -> Alert:
    name, summary, state = standing.name, standing.summary, merge.states.get(standing.name)
    assert summary
    if state and state.stale and not state.problems:  # a newer scorecard is on its way
        return Alert(f"verdict {name}", None)
    owner = f"Owner: {standing.labels.owner}." if standing.labels.owner else None
    checks = [f"{check}: {message}" for check, message in summary.failed_checks.items()]
    lines = [f"As of {max(standing.versions)}: {summary.reason}", summary.revision, *checks, owner]
    return Alert(
        f"verdict {name}",
        fingerprint(summary.verdict, summary.winner, sorted(summary.failed_checks)),
        printable(f"{name}: {summary.headline}"),
        "\n".join(map(printable, filter(None, lines))),
    )


def _is_catching_up(host: Host, name: str) -> bool:
    """Whether a region of this host has files or days that its manifest does not show yet."""
    try:
        region = open_region(host, name) if name in host.local_regions else None
        return bool(region and region.present and (region.changes() or region.unpublished()))
    except (InputError, OSError):
        return False
