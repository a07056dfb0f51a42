"""Internal validation: inside each region, pseudo-regions must merge to the unsplit result."""

from ab_assets.boundary.encoding import decode, encode
from ab_assets.documents import DamagedError
from ab_assets.errors import InputError, NotReadyError
from ab_assets.host import Host
from ab_assets.regional.data_region import DataRegion
from ab_assets.regional.regions import open_region
from ab_assets.regional.tally.requests import fewest_shards
from ab_assets.scorecard.analysis import regional_scorecard
from ab_assets.scorecard.findings import Finding, Validation, precision_findings
from ab_assets.validation.afresh import parcel_afresh

PSEUDO_REGIONS = 7


def verify_internal(host: Host, name: str) -> Validation:
    experiment = host.experiment(name)
    regions = [open_region(host, name) for name in host.local_regions if name in experiment.regions]
    with_rows = [region for region in regions if isinstance(region, DataRegion) and region.present]
    if not with_rows:
        raise InputError(f"Internal validation needs rows, and no region of `{name}` has any here. Run it in one.")
    findings: list[Finding] = []
    checked = []
    for region in with_rows:
        with region.working():
            region.read()
            state = region.states[name]
            if state.problems:
                raise InputError("\n".join(state.problems))
            if not state.versions:
                continue
            day = max(state.versions)
            fewest = fewest_shards(region.inputs[name], day, 1)
            whole = regional_scorecard(experiment, parcel_afresh(region, name, day, fewest))
            split = parcel_afresh(region, name, day, fewest * PSEUDO_REGIONS)
            parcels = {
                "between pseudo-regions and the unsplit rows": decode(
                    encode(split, experiment), experiment, region.store
                )
            }
            if day in state.current:
                mend = f"Run `ab-assets backfill --from {experiment.spec.start} --to {day} --region {region.name}`"
                try:
                    parcels[f"between the stored parcel and the unsplit rows. {mend}"] = state.outbox.get(day)
                except DamagedError as error:
                    findings.append(Finding("drift", region.name, str(error)))
        for what, parcel in parcels.items():
            findings += precision_findings(region.name, regional_scorecard(experiment, parcel), whole, what)
        checked.append(f"{region.name} on {day}")
    if not checked:
        raise NotReadyError(f"No region has a day of `{name}` yet. See `ab-assets status`.")
    return Validation(f"{PSEUDO_REGIONS} pseudo-regions against the unsplit rows of {', '.join(checked)}", findings)
