"""A day's parcel, computed from a region's facts with no checkpoint, and written nowhere."""

from datetime import date

from ab_assets.boundary.parcel import Parcel
from ab_assets.boundary.release import release
from ab_assets.errors import InputError
from ab_assets.regional.data_region import DataRegion
from ab_assets.regional.engines import open_engine
from ab_assets.regional.tally.requests import TallyRequest, carry_out


def parcel_afresh(region: DataRegion, name: str, day: date, shards: int) -> Parcel:
    inputs = region.inputs[name]
    if problems := [*inputs.stops(region.name), *inputs.problems(day)]:
        raise InputError("\n".join(problems))
    request = TallyRequest(inputs, {day: list(inputs.experiment.summarised)}, shards)
    with open_engine(region.config, region.scratch, region.host.config.memory) as engine:
        (outcome,) = carry_out([request], engine, f"{region.name}: verifying")
    return release(inputs.experiment, region.name, day, outcome.result()[day], region.rules.floors)
