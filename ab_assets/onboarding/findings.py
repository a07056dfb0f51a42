"""What `check` found."""

import re
from dataclasses import dataclass, field

from ab_assets.config.yaml_tree import KeyPath
from ab_assets.documents import Document
from ab_assets.host import Host
from ab_assets.onboarding.preview import Preview


@dataclass
class Findings:
    host: Host = field(repr=False)
    problems: list[str] = field(default_factory=list)  # each would stop a run, or make its scorecard wrong
    notes: list[str] = field(default_factory=list)
    files: dict[str, int] = field(default_factory=dict)  # how many were checked, by region
    leaving: dict[str, dict[str, Preview]] = field(default_factory=dict)  # by region and experiment

    @property
    def ok(self) -> bool:
        return not self.problems

    def problem(self, key: KeyPath, text: str) -> None:
        self._add(self.host.tree.describe(key, text))

    def note(self, key: KeyPath, text: str) -> None:
        if (message := self.host.tree.describe(key, text)) not in self.notes:
            self.notes.append(message)

    def relay(self, message: str) -> None:
        """A problem as a run would report it. Where it starts with a key, it gains that key's line."""
        named = re.match(r"(\w+)(?:\.([^:\n]+))?: (.*)", message, re.DOTALL)
        if named and (named[1],) in self.host.tree.lines:
            key = tuple(filter(None, named.group(1, 2)))
            self.problem(key if key in self.host.tree.lines else tuple(".".join(key).split(".")), named[3])
        else:
            self._add(message)

    def _add(self, message: str) -> None:
        if message not in self.problems:
            self.problems.append(message)

    def to_dict(self) -> Document:
        """With the fingerprints that a parcel must carry to be merged."""
        experiments = {
            name: {
                "definition": experiment.fingerprint,
                "metrics": {metric.name: metric.fingerprint for metric in experiment.metrics.values()},
            }
            for name, experiment in self.host.experiments.items()
        }
        found = {"ok": self.ok, "problems": self.problems, "notes": self.notes, "files": self.files}
        leaving = {region: {name: vars(each) for name, each in own.items()} for region, own in self.leaving.items()}
        return found | {"experiments": experiments, "leaving": leaving}
