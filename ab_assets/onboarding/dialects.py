"""How a table's text files are written. The draft states it, so that a later file is not guessed at afresh."""

import re

from ab_assets.config.values import fold
from ab_assets.onboarding.names import words
from ab_assets.onboarding.profiles import ColumnProfile
from ab_assets.onboarding.samples import Sample, column
from ab_assets.regional.reader.column_types import typed
from ab_assets.regional.reader.dates import fitting_spellings, formatted
from ab_assets.regional.reader.sql import literals

_NULLS = ["NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "\\N"]
_CODE_WORDS = {"version", "zip", "postcode", "postal", "sku", "code"}


def nulls_among_numbers(sample: Sample) -> list[str]:
    """The texts that stand for no value. Only numeric columns say: in one of text, NA may be North America."""
    found = set()
    for cell in map(column, sample.file.untyped):
        number = f"try_cast(replace({cell}, ',', '') as double)"
        kind = f"case when {number} is not null then '0' when contains({literals(_NULLS)}, {cell}) then {cell} end"
        kinds = {each for (each,) in sample.ask(f"select distinct {kind} from sample where {cell} is not null")}
        found |= kinds - {"0"} if "0" in kinds and None not in kinds else set()
    return sorted(found)


def dialect_keys(sample: Sample, time: ColumnProfile | None) -> dict[str, object]:
    """The keys for whatever is not written in the usual way."""
    file = sample.file
    kinds = {
        name: typed(sample.connection, file, fold(name), "UTC") for name in sample.names if fold(name) in file.untyped
    }
    numbers = [name for name, kind in kinds.items() if kind.guessed == "number"]
    codes = [name for name in numbers if is_code(name)]
    marks = {kinds[name].decimal for name in numbers if name not in codes} - {None}
    keys = {
        "time_format": time and (time.epoch or _time_format(sample, time)),
        "delimiter": file.delimiter if file.delimiter != "," else None,
        "decimal": marks.pop() if len(marks) == 1 and (marks == {","} or file.delimiter == ";") else None,
        "text": codes,
    }
    return {key: value for key, value in keys.items() if value}


def is_code(name: str) -> bool:
    """Its digits are no number: version 2.10 is not 2.1."""
    return bool(_CODE_WORDS.intersection(words(name)[-1:]))


def _time_format(sample: Sample, time: ColumnProfile) -> str | None:
    """The one format that reads every row, if it is not ISO 8601."""
    if sample.file.types[fold(time.name)] != "VARCHAR":
        return None
    example = sample.file.first_value(sample.connection, time.text) or ""
    fitting = [
        spelling
        for spelling in ({} if re.match(r"\d{4}[-/]", example) else fitting_spellings(example))
        if sample.ask(f"select count({formatted(time.text, spelling, 'UTC')}) from sample") == [(time.filled,)]
    ]
    return fitting[0] if len(fitting) == 1 else None
