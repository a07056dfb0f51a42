"""Asset checks. They look at each experiment's newest scorecard, since checks by partition are only a preview."""

from collections.abc import Iterator

import dagster as dg

from ab_assets.assets.global_assets import POSTERIORS, SCORECARD
from ab_assets.assets.partitions import asset_key, safe_name
from ab_assets.documents import Document
from ab_assets.host import Host
from ab_assets.regional.regions import open_region
from ab_assets.scorecard.health import CHECKS
from ab_assets.scorecard.store import ScorecardStore


def _newest(host: Host) -> Iterator[Document]:
    for name in host.experiments:
        store = ScorecardStore(host.layout.global_store, name)
        yield from (stored["scorecard"] for day in store.days()[-1:] if (stored := store.read(day)))


def _result(key: dg.AssetCheckKey, faults: list[str]) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        asset_key=key.asset_key,
        check_name=key.name,
        passed=not faults,
        severity=dg.AssetCheckSeverity.WARN if key.name == "withheld" else dg.AssetCheckSeverity.ERROR,
        metadata={"faults": dg.MetadataValue.text("\n".join(faults))} if faults else {},
    )


def global_checks(host: Host) -> list[dg.AssetChecksDefinition]:
    specs = [dg.AssetCheckSpec(name, asset=asset_key(SCORECARD), description=text) for name, text in CHECKS.items()]

    @dg.multi_asset_check(name="global__health", specs=specs, can_subset=True)
    def health(context: dg.AssetCheckExecutionContext) -> Iterator[dg.AssetCheckResult]:
        cards = list(_newest(host))
        for key in context.selected_asset_check_keys:
            checks = {card["experiment"]: card["health"][key.name] for card in cards}
            yield _result(key, [f"{name}: {check['message']}" for name, check in checks.items() if not check["ok"]])

    @dg.asset_check(asset=asset_key(POSTERIORS), description="Every posterior passes its sampler's diagnostics.")
    def sound() -> dg.AssetCheckResult:
        faults = [
            f"{card['experiment']}, {result['metric']}: {result['posterior']['note']}"
            for card in _newest(host)
            for result in card["results"]
            if result["posterior"] and not result["posterior"]["sound"]
        ]
        return _result(dg.AssetCheckKey(asset_key(POSTERIORS), "sound"), faults)

    return [health, sound]


def regional_check(host: Host, name: str) -> dg.AssetChecksDefinition:
    text = "No experiment is held up by a file or a definition."
    spec = dg.AssetCheckSpec("all_experiments", asset=asset_key((name, "statistics")), description=text)

    @dg.multi_asset_check(name=f"{safe_name(name)}__all_experiments", specs=[spec])
    def all_experiments() -> Iterator[dg.AssetCheckResult]:
        yield _result(spec.key, open_region(host, name).problems)

    return all_experiments
