"""One file's part of a raw table's view: its columns in use, and the columns of its facts."""

from ab_assets.config.values import fold
from ab_assets.regional.keys import NO_NUMBER
from ab_assets.regional.reader.batches import outputs_of
from ab_assets.regional.reader.connection import path_literal
from ab_assets.regional.reader.ids import Ids, spelling_sql
from ab_assets.regional.reader.plan import WHOLE_ROW, Column
from ab_assets.regional.reader.query import TIME, FileQuery
from ab_assets.regional.reader.sql import identifier
from ab_assets.regional.store.catalog import FILE
from ab_assets.regional.store.facts import KEYS
from ab_assets.regional.store.facts import TIME as STORED_TIME


def file_view(query: FileQuery, columns: list[Column], ids: Ids) -> tuple[str, dict[str, str]]:
    """The SQL, and the types of the file's own columns. The columns of the facts have a `#` before their names.

    Those that hold keys give the ids' spellings, from which the table's view makes the keys.
    """
    plan = query.plan
    facts = {KEYS: spelling_sql(ids.outputs(query) if plan.unit else [str(NO_NUMBER)]), STORED_TIME: TIME}
    facts |= {column.id: _value(query, column) for column in columns if column != WHOLE_ROW}
    named = (*plan.structure, *(column.expression for column in columns if column.kind in ("label", "key")))
    own = {name: identifier(name) for name in query.types if name in query.file.types}
    own |= {name: query.text(name) for name in map(fold, named) if name not in own or name == fold(plan.unit or "")}
    own = {name: sql for name, sql in own.items() if "#" not in name}
    if plan.table.time:
        own[fold(plan.table.time)] = f"make_timestamptz({TIME})"
    outputs = [f"{sql} as {identifier(name)}" for name, sql in own.items()]
    types = query.connection.sql(query.select(outputs)).types
    outputs += [f"{sql} as {identifier('#' + name)}" for name, sql in facts.items()]
    view = query.select(outputs, query.file.lasting_rows).replace(path_literal(query.file.path), FILE)
    return view, dict(zip(own, map(str, types), strict=True))


def _value(query: FileQuery, column: Column) -> str:
    outputs = outputs_of(query, column)
    if column.kind in ("identity", "key"):
        return spelling_sql(outputs)
    return {"label": "nullif({}, '')", "passes": "{}::boolean"}.get(column.kind, "nullif({}, 'nan')").format(outputs[0])
