"""Times give the instants that their writers meant, in any session's time zone."""

from datetime import UTC, date, datetime
from importlib.resources import files

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from saved_files import config, refusal, save, values

from ab_assets.config.calendar import Calendar, zone_info
from ab_assets.config.tables import TableConfig
from ab_assets.regional.reader.column_types import typed
from ab_assets.regional.reader.connection import Allowance, sandbox
from ab_assets.regional.reader.dates import year_first
from ab_assets.regional.reader.formats import open_file
from ab_assets.regional.reader.times import instant_sql

ROWS = {"rows": {"kind": "mean", "count": "*"}}


def micros(text):
    return round(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp() * 10**6)


def instants(path, zone, name="at", *, as_time=True, **keys):
    """What the stored SQL gives in sessions around the world."""
    with sandbox([path], zone, Allowance(None)) as connection:
        file = open_file(connection, path, TableConfig.model_validate({"files": "*", "time": name} | keys), [name])
        sql = instant_sql(connection, file, zone) if as_time else f"epoch_us({typed(connection, file, name, zone).sql})"
    found = set()
    with duckdb.connect() as session:
        for session_zone in ("UTC", "Asia/Kolkata", "America/Los_Angeles"):
            session.execute(f"set TimeZone = '{session_zone}'")
            found |= {row[0] for row in session.sql(f"select {sql} from {file.lasting_rows}").fetchall()}
    return found


@pytest.mark.parametrize(
    ("zone", "text", "utc"),
    [
        ("Europe/Berlin", "2026-03-14", "2026-03-13 23:00"),
        ("Europe/Berlin", "2026-07-14T12:00:00.25", "2026-07-14 10:00:00.25"),
        ("Europe/Berlin", "2026-07-14T12:00:00Z", "2026-07-14 12:00"),
        ("Europe/Berlin", "2026-07-14 12:00:00-03:30", "2026-07-14 15:30"),
        ("Europe/Berlin", "2026-07-14 12:00:00 +0100", "2026-07-14 11:00"),
        ("Europe/Berlin", "2026-07-14 12:00:00.123 UTC", "2026-07-14 12:00:00.123"),
        ("Europe/Berlin", "2026-07-14 12:00 GMT", "2026-07-14 12:00"),
        ("Europe/Berlin", "2026-07-14 12:00:00 Asia/Tokyo", "2026-07-14 03:00"),
        ("Europe/Berlin", "14.07.2026 12:00", "2026-07-14 10:00"),
        ("Europe/Berlin", "2026/03/02 03:01:00 PM", "2026-03-02 14:01"),
        ("Europe/Berlin", "2026-03-02 12:01 AM", "2026-03-01 23:01"),
        ("UTC", "2026/03/02 03:01:00 PM", "2026-03-02 15:01"),
        ("Europe/London", "2026-07-14 12:00 BST", "2026-07-14 11:00"),
        ("Europe/London", "14/07/2026 12:00:00 BST", "2026-07-14 11:00"),
        ("America/Halifax", "2026-01-14 12:00:00 AST", "2026-01-14 16:00"),
        ("America/Chicago", "2026-01-14 12:00:00 CST", "2026-01-14 18:00"),
        ("Asia/Shanghai", "2026-01-14 12:00:00 CST", "2026-01-14 04:00"),
        ("America/Los_Angeles", "2026-11-01 01:30:00 PDT", "2026-11-01 08:30"),
        ("America/Los_Angeles", "2026-11-01 1:30 AM PST", "2026-11-01 09:30"),
    ],
)
@pytest.mark.parametrize("as_time", [True, False], ids=["time", "other column"])
def test_text_gives_one_instant_in_every_session(tmp_path, zone, text, utc, as_time):
    save(tmp_path, f"at,x\n{text},1\n")
    assert instants(tmp_path / "users.csv", zone, as_time=as_time) == {micros(utc)}


@pytest.mark.parametrize(
    ("text", "spelling", "expected"),
    [
        ("07/08/2026 12:00", "%m/%d/%Y %H:%M", "2026-07-08 11:00"),
        ("Wed Jul 08 12:00:00 BST 2026", "%a %b %d %H:%M:%S %Z %Y", "2026-07-08 11:00"),
        ("Wed Jul 08 12:00:00 IST 2026", "%a %b %d %H:%M:%S %Z %Y", None),
        ("08.07.2026 12:00 Asia/Tokyo", "%d.%m.%Y %H:%M %Z", "2026-07-08 03:00"),
    ],
)
def test_so_does_a_time_format(tmp_path, text, spelling, expected):
    save(tmp_path, f"at,x\n{text},1\n")
    assert instants(tmp_path / "users.csv", "Europe/London", time_format=spelling) == {expected and micros(expected)}


@given(
    st.datetimes(datetime(2024, 1, 1), datetime(2028, 1, 1)).map(lambda time: time.replace(microsecond=0, tzinfo=UTC)),
    st.sampled_from(["Europe/London", "America/St_Johns", "Australia/Sydney", "America/Vancouver", "Asia/Kolkata"]),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S%z", "%Y/%m/%d %I:%M:%S %p %Z", "%Y-%m-%d %H:%M:%S %Z", "%Y-%m-%d %H:%M:%S %z"]),
)
def test_what_python_writes_in_a_zone_reads_back(instant, zone, spelling):
    text = instant.astimezone(zone_info(zone)).strftime(spelling)
    query = f"select {year_first('t', zone)} from (select '{text}' as t)"
    assert duckdb.sql(query).fetchall() == [(instant.timestamp() * 10**6,)]


@pytest.mark.parametrize("name", ["BST", "AST", "CST", "PDT"])
@pytest.mark.parametrize("column", ["at", "paid"])
def test_another_zone_s_abbreviation_is_refused_as_ambiguous(tmp_path, name, column):
    times = {"at": "2026-03-14 12:00", "paid": "2026-03-14 12:00"} | {column: f"2026-03-14 12:00 {name}"}
    save(tmp_path, f"id,variant,at,paid\nu1,a,{times['at']},{times['paid']}\n")
    metrics = {"late": ROWS["rows"] | {"where": 'paid > "at"'}}
    message = refusal(tmp_path, config(metrics) | {"timezone": "Europe/Berlin"})
    assert f"line 2: column `{column}` ends in a zone's abbreviation, which is ambiguous" in message
    assert "CEST, CET, GMT, UTC" in message


@pytest.mark.parametrize(("int96", "utc"), [(True, "2026-03-14 23:30"), (False, "2026-03-14 22:30")])
@pytest.mark.parametrize("name", ["at", "context.sent"])
def test_spark_s_int96_holds_utc_and_a_plain_timestamp_local_time(tmp_path, int96, utc, name):
    time = datetime(2026, 3, 14, 23, 30)
    table = pa.table({"at": [time], "context": [{"n": 1, "sent": time}]})
    pq.write_table(table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=int96)
    assert instants(tmp_path / "t.parquet", "Europe/Berlin", name) == {micros(utc)}


def test_int96_inside_lists_and_maps_is_utc_too(tmp_path):
    time = datetime(2026, 3, 14, 12)
    stops = pa.array([[("a", time)]] * 2, pa.map_(pa.string(), pa.timestamp("us")))
    columns = {"id": [1, 2], "variant": ["a", "b"], "at": [time] * 2, "legs": [[{"left": time}]] * 2, "stops": stops}
    pq.write_table(pa.table(columns), tmp_path / "users.parquet", use_deprecated_int96_timestamps=True)
    metrics = {name: {"kind": "mean", "sum": f"hour({name})"} for name in ('legs[1]."left"', "stops['a']")}
    assert set(values(tmp_path, config(metrics) | {"timezone": "Europe/Berlin"}).values()) == {(13, 13)}


def test_units_assigned_just_after_midnight_in_vancouver_count(tmp_path):
    save(tmp_path, "id,variant,at\nu1,a,2026-12-01 00:30\nu2,b,2026-12-01 00:30\n")
    settings = config(ROWS) | {"timezone": "America/Vancouver"}
    settings["experiments"]["test"] |= {"start": "2026-12-01", "end": "2026-12-01"}
    assert values(tmp_path, settings) == {"rows": (1, 1)}


def test_days_begin_at_the_same_instants_in_python_and_in_duckdb():
    zones = files("tzdata").joinpath("zones").read_text().split()
    days = [date(year, month, 15) for year in (2025, 2026, 2027) for month in (1, 7, 12)]
    query = "select z, d, epoch_us(timezone(z, d::timestamp)) from unnest($1) a(z), unnest($2) b(d)"
    starts = duckdb.execute(query, [zones, days]).fetchall()
    assert {zone for zone, day, start in starts if Calendar(zone).start_of(day) != start} == set()
