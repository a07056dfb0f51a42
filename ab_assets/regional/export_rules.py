"""The rules under which a region exports now: its floors, its policy, and whatever stops it altogether."""

from dataclasses import dataclass
from pathlib import Path

from ab_assets.boundary.policy import POLICY_FILE, Floors, Policy, parse_policy
from ab_assets.config.models import Config
from ab_assets.errors import InputError
from ab_assets.metrics.experiment import Experiment
from ab_assets.regional.exporter import Exporter


@dataclass(frozen=True)
class Rules:
    floors: Floors
    policy: Policy | None
    location: str  # of the policy
    problems: list[str]  # a policy that cannot be read, or a key that is amiss

    def problems_of(self, experiment: Experiment) -> list[str]:
        """Why nothing of that experiment may leave."""
        return [*self.problems, *(self.policy.violations(experiment, self.location) if self.policy else ())]


def read_rules(config: Config, data: Path | None, exporter: Exporter) -> Rules:
    """`data` is the region's folder. A region of summaries has none, and so no policy."""
    policy, path = None, data and data / POLICY_FILE
    try:
        policy = _read_policy(path) if path else None
        problem = exporter.key_problem()
    except InputError as error:
        problem = str(error)
    return Rules(Floors.of(config, policy), policy, str(path), [problem] if problem else [])


def _read_policy(path: Path) -> Policy | None:
    try:
        return parse_policy(path.read_bytes(), str(path))
    except OSError as error:
        if isinstance(error, FileNotFoundError | NotADirectoryError) and not path.is_symlink():
            return None
        raise InputError(f"Cannot read {path}: {error.strerror}. Nothing leaves until it can be read.") from None
