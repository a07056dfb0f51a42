"""One day of one experiment, from the regions' files to its global scorecard. Nothing here touches the disk."""

from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

from ab_assets.boundary.encoding import decode
from ab_assets.boundary.exchange import run_again
from ab_assets.boundary.parcel import Parcel
from ab_assets.boundary.parcel_files import ParcelFiles
from ab_assets.documents import Document
from ab_assets.errors import InputError
from ab_assets.metrics.experiment import Experiment
from ab_assets.scorecard.analysis import global_scorecard
from ab_assets.scorecard.history import History
from ab_assets.scorecard.pairs import merged
from ab_assets.scorecard.posteriors import batches_to_fit


class Delivery(NamedTuple):
    """A region's files for one day."""

    files: ParcelFiles
    path: str  # of its statistics, to name in errors


class MergedDay(NamedTuple):
    card: Document
    batches: Document  # the counts that the posteriors are fitted to, by metric


def merge_day(experiment: Experiment, day: date, deliveries: Mapping[str, Delivery], history: History) -> MergedDay:
    """Analyses the regions' deliveries together. Raises `InputError` if one is not what its manifest says."""
    parcels = [_opened(experiment, day, region, delivery) for region, delivery in deliveries.items()]
    tally = merged(experiment, parcels)
    card = global_scorecard(experiment, parcels, tally, history.before(day)).to_dict()
    return MergedDay(card, batches_to_fit(experiment, tally, card))


def _opened(experiment: Experiment, day: date, region: str, delivery: Delivery) -> Parcel:
    parcel = decode(delivery.files, experiment, delivery.path)
    described = (parcel.region, parcel.experiment, parcel.day, parcel.definition)
    whole = not parcel.tally or experiment.summarised.keys() <= {*parcel.tally.metrics, *parcel.omitted}
    if described != (region, experiment.name, day, experiment.fingerprint) or not whole:
        raise InputError(f"{delivery.path} is for another region, day or definition. {run_again(region)}")
    return parcel
