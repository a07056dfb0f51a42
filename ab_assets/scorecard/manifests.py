"""What the regions say that they have, as far as the merge can believe it."""

from dataclasses import dataclass, field
from datetime import date

import orjson

from ab_assets import documents
from ab_assets.boundary.exchange import Exchange, manifest_key, run_again
from ab_assets.boundary.signatures import SignatureError, verified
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


def read_manifest(exchange: Exchange, region: str, newest_seen: int) -> Manifest:
    """The region's manifest. One that is unsigned, altered, older than `newest_seen` or malformed has a `problem`."""
    path, public_key = exchange.storage.location(manifest_key(region)), exchange.config.regions[region].public_key
    if problem := exchange.lacks_key(region):
        return Manifest(problem=problem)
    try:
        if (content := exchange.storage.read(manifest_key(region))) is None:
            return Manifest()
        written = documents.decode(verified(content, public_key) if public_key else content, path)
        if written["region"] != region:
            return Manifest(problem=f"{path} is from region `{written['region']}`. {run_again(region)}")
        if written["written_at"] < newest_seen:
            replayed = f"{path}, the manifest of region `{region}`, is older than one that was merged before."
            return Manifest(problem=f"{replayed} {run_again(region)}")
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
    except orjson.JSONDecodeError:  # still being copied
        return Manifest()
    except SignatureError as error:
        check = f"Check regions.{region}.public_key, and who else can write there."
        return Manifest(problem=f"{path}, the manifest of region `{region}`, {error}. {check} {run_again(region)}")
    except InputError as error:
        return Manifest(problem=str(error))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        return Manifest(problem=f"{path} does not follow the manifest format ({error!r}). {run_again(region)}")
