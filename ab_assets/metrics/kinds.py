"""The register of metric kinds, and the rules that a definition must meet."""

from collections.abc import Iterator
from datetime import timedelta

from ab_assets.config.lookups import lookups_mentioned
from ab_assets.config.metrics import EventConfig, MeasureConfig
from ab_assets.config.models import ASSIGNMENTS, Config
from ab_assets.config.names import Problem, is_id_column, unknown_name
from ab_assets.config.values import fold
from ab_assets.config.yaml_tree import KeyPath
from ab_assets.metrics.funnel import Funnel
from ab_assets.metrics.mean import Mean
from ab_assets.metrics.measures import AT_ASSIGNMENT, FROM_ENTRY, Measure, aggregates_of
from ab_assets.metrics.metric import BY_DAY, Metric
from ab_assets.metrics.percentile import Percentile
from ab_assets.metrics.proportion import Proportion
from ab_assets.metrics.ratio import Ratio

KINDS: dict[str, type[Metric]] = {
    "proportion": Proportion,
    "mean": Mean,
    "ratio": Ratio,
    "percentile": Percentile,
    "funnel": Funnel,
}
_COMMON_KEYS = {"kind", "source", "window", "better", "description"}


def build_metrics(config: Config) -> dict[str, Metric]:
    return {name: _metric(name, config) for name in config.metrics}


def _metric(name: str, config: Config) -> Metric:
    spec = config.metrics[name]
    named = {other: config.metrics[other] for other in spec.covariates if other in config.metrics}
    # Only their outcomes matter here, so they stand without covariates of their own, and no cycle can arise.
    plain = {other: own.model_copy(update={"cuped": None, "covariates": ()}) for other, own in named.items()}
    others = tuple(KINDS[own.kind](other, own, config) for other, own in plain.items() if own.kind in KINDS)
    return KINDS[spec.kind](name, spec, config, others)


def metric_problems(config: Config) -> Iterator[Problem]:
    for name, spec in config.metrics.items():
        if spec.kind not in KINDS:
            yield ("metrics", name, "kind"), unknown_name("kind", spec.kind, KINDS)
            continue
        metric = _metric(name, config)
        problems = list(_key_problems(metric)) or list(_measure_problems(metric) if config.reads_rows else ())
        yield from ((("metrics", name, *key), mend) for key, mend in problems)


def _key_problems(metric: Metric) -> Iterator[Problem]:
    spec, config = metric.spec, metric.config
    for key in sorted(spec.model_fields_set - _COMMON_KEYS - metric.keys):
        if key != "posterior" or metric.batch:
            kinds = " or ".join(kind for kind, other in KINDS.items() if key in other.keys)
            yield (key,), f"a {spec.kind} does not take this key. Remove it, or make the kind {kinds}."
    if config.reads_rows:
        yield from (((), mend) for mend in metric.missing_keys())
    if isinstance(spec.cuped, MeasureConfig) and len(aggregates_of(spec.cuped)) != 1:
        yield ("cuped",), "give a span such as 14d, or a measure with one of `sum`, `count` and `distinct`."
    if spec.cuped == timedelta(0):
        yield ("cuped",), "give a span longer than 0, such as 14d."
    parts: dict[KeyPath, object] = {(): spec, ("per",): spec.per, ("cuped",): spec.cuped}
    parts |= {("steps", index): step for index, step in enumerate(spec.steps)}
    for place, part in parts.items():
        if isinstance(part, EventConfig) and part.source and part.source not in config.sources:
            yield (*place, "source"), unknown_name("source", part.source, config.sources)
    if "covariates" in metric.keys:
        yield from ((("covariates",), mend) for mend in _covariate_problems(metric))


def _covariate_problems(metric: Metric) -> Iterator[str]:
    if metric.covariate_metrics and not isinstance(metric.spec.cuped, timedelta):
        name = metric.covariate_metrics[0].name
        yield f"`{name}` is a metric, and stands for its value before assignment. Give that span, such as cuped: 14d."
    for other in metric.covariate_metrics:
        if other.spec.each:
            yield f"`{other.name}` is over rows, so a unit has no one value of it. Name another metric."
        elif next(_key_problems(other), None):
            yield f"`{other.name}` has a fault of its own. Mend it first."
    config = metric.config
    for column in (name for name in metric.spec.covariates if name not in config.metrics):
        if is_id_column(column, config):
            yield "ids may not leave their region. Name another column."
        for name in lookups_mentioned(config, ASSIGNMENTS, column):
            if not config.lookups[name].time:
                yield f"`{name}` holds today's values, which the treatment may have changed. Give that lookup a `time`."
            elif fold(column.partition(".")[0]) != fold(name):
                yield f"`{column}` reads `{name}` on the day of assignment. Name the lookup's column itself."


def _lookups_read(measure: Measure, config: Config) -> list[str]:
    return lookups_mentioned(config, measure.table, f"{measure.expression or ''} {measure.where or ''}")


def _measure_problems(metric: Metric) -> Iterator[Problem]:
    config = metric.config
    entry_is_timed = config.assignments is not None and config.assignments.time is not None
    for measure in metric.measures:
        is_step = measure.aggregate == "first"
        if (is_step or measure.span not in (FROM_ENTRY, AT_ASSIGNMENT)) and not config.tables[measure.table].time:
            key = "cuped" if measure.is_covariate else "steps" if is_step else "window"
            yield (key,), f"this needs dated rows. Give `{measure.table}` a `time` column."
            return
        if measure.span == AT_ASSIGNMENT and (names := _lookups_read(measure, config)):
            yield ("cuped",), f"the treatment may have changed `{names[0]}`. List its column under `covariates`."
        if measure.aggregate in ("sum", "each") and is_id_column(measure.expression or "", config):
            yield (measure.aggregate,), "ids may not leave their region. Measure another column."
    if metric.batch == BY_DAY and not entry_is_timed:
        yield ("posterior",), "days of entry need a `time` column on `assignments`. Add it, or write `unit`."
    if metric.batch_column and is_id_column(metric.batch_column, config):
        yield ("posterior",), "ids may not leave their region. For units as batches, write `unit`."
