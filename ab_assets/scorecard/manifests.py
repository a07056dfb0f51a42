"""What the regions say that they have, as far as the merge can believe it."""

from dataclasses import dataclass, field
from datetime import date

from ab_assets import documents
from ab_assets.boundary.exchange import Exchange
from ab_assets.errors import InputError
from ab_assets.metrics.experiment import Experiment


@dataclass(frozen=True)
class Listing:
    definition: str
    metrics: list[str]
    parcels: dict[date, str | None]  # the days that the region has; None where the parcel is yet to be made

    def mismatch(self, experiment: Experiment) -> str | None:
        if self.definition != experiment.fingerprint:
            return f"experiment `{experiment.name}`"
        other = [metric.name for metric in experiment.metrics.values() if metric.fingerprint not in self.metrics]
        return f"metric `{other[0]}` of `{experiment.name}`" if other else None


@dataclass(frozen=True)
class Manifest:
    written_at: int = 0
    complete_through: str | None = None
    arrivals: dict[str, int] = field(default_factory=dict)
    experiments: dict[str, Listing] = field(default_factory=dict)
    problems: dict[str, list[str]] = field(default_factory=dict)  # what stops each experiment in the region
    waiting: dict[str, str] = field(default_factory=dict)  # why an experiment lacks a day that is overdue
    problem: str | None = None  # why the manifest cannot be believed


def run_again(region: str) -> str:
    return f"Run `ab-assets run --region {region}` again, with this `ab.yaml`."


def read_manifest(exchange: Exchange, region: str, newest_seen: int) -> Manifest:
    path = exchange.manifest_path(region)
    try:
        written = documents.read(path)
        if not written:
            return Manifest()
        if written["region"] != region:
            return Manifest(problem=f"{path} is from region `{written['region']}`. {run_again(region)}")
        if written["written_at"] < newest_seen:
            return Manifest(problem=f"{path} is older than one that was merged before. {run_again(region)}")
        experiments = {
            name: Listing(
                entry["definition"],
                entry["metrics"],
                {date.fromisoformat(day): parcel for day, parcel in entry["parcels"].items()},
            )
            for name, entry in written["experiments"].items()
        }
        return Manifest(
            written["written_at"],
            written.get("complete_through"),
            written.get("arrivals", {}),
            experiments,
            {name: list(map(str, texts)) for name, texts in written.get("problems", {}).items()},
            {name: str(text) for name, text in written.get("waiting", {}).items()},
        )
    except documents.DamagedError:  # still being copied
        return Manifest()
    except InputError as error:
        return Manifest(problem=str(error))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        return Manifest(problem=f"{path} does not follow the manifest format ({error!r}). {run_again(region)}")
