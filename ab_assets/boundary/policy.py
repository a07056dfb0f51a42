"""The floors under which a region exports: those of `ab.yaml`, held to the region's own `_POLICY.yaml`."""

from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import Field, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from ab_assets.config.models import Config
from ab_assets.config.section import Section
from ab_assets.config.values import fold
from ab_assets.errors import InputError, did_you_mean
from ab_assets.metrics.experiment import Experiment

POLICY_FILE = "_POLICY.yaml"


class Policy(Section):
    """What a region allows to leave it, whatever `ab.yaml` says."""

    min_units: int = Field(1, ge=1)
    min_segment_units: int = Field(1, ge=1)
    segments: tuple[str, ...] | None = None  # the columns whose values may leave; None allows any

    def violations(self, experiment: Experiment, location: str) -> Iterator[str]:
        """A message for each way in which the experiment asks for more than this allows."""
        config, columns = experiment.config, named_columns(experiment)
        for key in ("min_units", "min_segment_units") if columns else ("min_units",):
            if key in config.model_fields_set and getattr(config, key) < getattr(self, key):
                yield (
                    f"`{key}` is {getattr(config, key)} in ab.yaml, but {location} needs at least "
                    f"{getattr(self, key)}. Raise it, or remove it from ab.yaml."
                )
        for column in columns:
            if self.segments is not None and fold(column) not in map(fold, self.segments):
                yield (
                    f"experiments.{experiment.name} would export the values of `{column}`, which {location} does not "
                    "list under `segments`. Take that column out of its segments, batches and covariates."
                )


def named_columns(experiment: Experiment) -> list[str]:
    """The columns whose values an experiment's parcels can name: its segments, batches and covariates."""
    covariates = [column for metric in experiment.metrics.values() for column in metric.covariate_columns]
    return list(dict.fromkeys([*experiment.grouping_columns, *covariates]))


def parse_policy(content: bytes, location: str) -> Policy:
    """Raises `InputError` for any mistake, since a rule that is misread would be no rule."""
    try:
        return Policy.model_validate(YAML(typ="base", pure=True).load(content) or {})
    except (YAMLError, RecursionError):
        raise InputError(f"{location} is not valid YAML. Write lines such as `min_units: 10`.") from None
    except ValidationError as error:
        key = str(next(iter(error.errors()[0]["loc"]), ""))
        if key not in Policy.model_fields:
            hint = did_you_mean(key, Policy.model_fields) or f" Its keys are {', '.join(Policy.model_fields)}."
            raise InputError(f"{location}: {f'unknown key `{key}`' if key else 'it has no keys'}.{hint}") from None
        mend = "a list of columns, such as [platform], or [] for none" if key == "segments" else "a whole number from 1"
        raise InputError(f"{location}: {key}: write {mend}.") from None


@dataclass(frozen=True)
class Floors:
    """The fewest units that may stand behind what leaves a region."""

    min_units: int  # in an arm, a stratum, a pool of segments or a batch of days
    min_segment_units: int  # in every arm, for a value of a column to leave
    min_value_units: int  # with a non-zero value in a segment, in a run of a distribution, and at its ends
    guarded: bool  # whether there is a boundary at all

    @classmethod
    def of(cls, config: Config, policy: Policy | None = None) -> "Floors":
        """A workspace without `regions` or a policy has no boundary: it only pools groups under `min_units`."""
        least = max(config.min_units, policy.min_units if policy else 1)
        if policy or "regions" in config.model_fields_set:
            return cls(
                least, max(least, config.min_segment_units, policy.min_segment_units if policy else 1), least, True
            )
        return cls(
            least,
            max(least, config.min_segment_units) if "min_segment_units" in config.model_fields_set else 1,
            1,
            False,
        )
