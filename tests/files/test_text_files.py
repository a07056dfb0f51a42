"""CSV, TSV and JSON Lines as people save them give the clean file's result, or name the place and the mend."""

import csv
import gzip
import io
import json
import re
from datetime import datetime

import pytest
from saved_files import CLEAN, EXPECTED, METRICS, config, refusal, save, values

from ab_assets.errors import InputError
from ab_assets.regional.reader.small_tables import read_small_table

LINES = CLEAN.splitlines()
JSON_LINES = "".join(json.dumps(row) + "\n" for row in csv.DictReader(io.StringIO(CLEAN)))


def respelled(spelling):
    return re.sub(r"2026-\S+ [\d:]+", lambda at: f'"{datetime.fromisoformat(at[0]).strftime(spelling)}"', CLEAN)


SAME = {
    "byte order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CRLF then LF": CLEAN.replace("\n", "\r\n", 2),
    "LF then CRLF": CLEAN.replace("Nice\n", "Nice\r\n").replace("20,true,Köln\n", "20,true,Köln\r\n"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "titles": "Users, exported today\n\n" + CLEAN,
    "a title of two lines": '"Users\nof March",,,,,\n' + CLEAN,
    "a title with its own line ending": "Users\r\n\n" + CLEAN,
    "only the header in CRLF": CLEAN.replace("\n", "\r\n", 1),
    "a header cell of two lines": CLEAN.replace("\n", ",x\n").replace("x\n", '"a\nnote"\n', 1),
    "a quoted header after a byte order mark": '\ufeff"id"' + CLEAN[2:],
    "empty rows": CLEAN.replace("Nice\n", "Nice\n\n,,,,,\n  \n") + "\n\n",
    "padded rows": CLEAN.replace("\n", ",,,\n"),
    "case and spacing": CLEAN.replace("variant", "Variant").replace(",a,", ",A,").replace(",", " , "),
    "TRUE and no": CLEAN.replace("true", "TRUE").replace("false", "no"),
    "1 and 0": CLEAN.replace("true", "1").replace("false", "0"),
    "reordered": "\n".join(",".join(reversed(line.split(","))) for line in LINES),
    "an index column": "".join(f"{number or ''},{line}\n" for number, line in enumerate(LINES)),
    **{
        spelling: respelled(spelling)
        for spelling in (
            *("%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%Y", "%b %d, %Y", "%d-%b-%y", "%Y/%m/%d", "%Y%m%d"),
            *("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S +0100", "%Y-%m-%d %I:%M %p"),
        )
    },
}


@pytest.mark.parametrize("form", SAME)
def test_a_csv_in_another_form_gives_the_same_values(tmp_path, form):
    save(tmp_path, SAME[form])
    assert values(tmp_path, config()) == EXPECTED


@pytest.mark.parametrize(
    ("name", "content", "keys"),
    [
        ("users.tsv", CLEAN.replace(",", "\t"), {}),
        ("users.CSV.gz", gzip.compress(CLEAN.encode()), {}),
        ("users.csv.gz", gzip.compress(SAME["CRLF then LF"].encode()), {}),
        ("users.jsonl", "\ufeff" + JSON_LINES.replace("\n", "\r\n\n"), {}),
        ("users.jsonl.gz", gzip.compress(JSON_LINES.encode()), {}),
        ("users.csv", CLEAN.replace("\n", "\r\n").encode("utf-16"), {"encoding": "utf-16"}),
        ("users.csv", CLEAN.encode("latin-1"), {"encoding": "latin-1"}),
        ("users [1] it's *?.csv", CLEAN, {}),
        ("users[1].csv", CLEAN, {"files": "users[1].csv"}),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_other_formats_encodings_and_names_give_the_same_values(tmp_path, name, content, keys):
    save(tmp_path, content, name)
    assert values(tmp_path, config(**keys)) == EXPECTED


def test_links_to_files_and_folders_are_followed(tmp_path):
    save(tmp_path, "\n".join(LINES[:3]), "away/first.csv")
    save(tmp_path, "\n".join(LINES[:1] + LINES[3:]), "away/more/second.csv")
    (tmp_path / "home").mkdir()
    (tmp_path / "home/users.csv").symlink_to(tmp_path / "away/first.csv")
    (tmp_path / "home/more").symlink_to(tmp_path / "away/more")
    assert values(tmp_path / "home", config(files=["users.csv", "more/*.csv"])) == EXPECTED


@pytest.mark.parametrize("early", ["id,variant,at\nu1,a,2026-03-13", "id,variant,at,city,amount\nu1,a,2026-03-13,,"])
def test_a_column_that_a_later_file_adds_is_null_before_it(tmp_path, early):
    save(tmp_path, early, "users1.csv")
    save(tmp_path, "id,variant,at,city,amount\nu2,a,2026-03-14,Köln,4\nu3,b,2026-03-14,Nice,6", "users2.csv")
    metrics = {"both": {"kind": "mean", "sum": "amount * 2", "where": "lower(city) = 'köln' or amount > 5.5"}}
    assert values(tmp_path, config(metrics)) == {"both": (4, 12)}


def test_dates_in_any_column_compare_as_dates_and_versions_as_text(tmp_path):
    save(tmp_path, "id,variant,at,since,app\nu1,a,2026-03-14,31/01/2025,1.2.10\nu2,b,2026-03-14,01/12/2025,1.3.11")
    wheres = {"old": "since < '2025-06-01'", "app": "app = '1.3.11'"}
    metrics = {name: {"kind": "mean", "count": "*", "where": where} for name, where in wheres.items()}
    assert values(tmp_path, config(metrics)) == {"old": (1, 0), "app": (0, 1)}


def test_nested_json_is_read_with_arrows_or_dots(tmp_path):
    carts = {"a": {"n": 2, "pay": {"by": "card"}}, "b": {"n": 5}}
    rows = [{"id": 2**63 + n, "variant": v, "at": "2026-03-14", "cart": carts[v]} for n, v in enumerate("ab")]
    save(tmp_path, "\n".join(map(json.dumps, rows)), "users.jsonl")
    metrics = {
        "n": {"kind": "mean", "sum": "cart.n"},
        "card": {"kind": "mean", "count": "*", "where": "(cart->'pay'->>'by') = 'card'"},
    }
    assert values(tmp_path, config(metrics)) == {"n": (2, 5), "card": (1, 0)}
    metrics["card"]["where"] = "cart.pay.by = 'card'"
    assert values(tmp_path, config(metrics)) == {"n": (2, 5), "card": (1, 0)}


SECRET = "zq-7731"
JUNK = {
    "a junk last line": (CLEAN + f"{SECRET}\n", "users.csv, line 6: this row does not have the header's 6 cells"),
    "a padded last line": (CLEAN + f"{SECRET},,,,,\n", "users.csv, line 6: column `at` is empty"),
    "one cell too many": (CLEAN.replace("Nice", f"Nice,{SECRET}"), "users.csv, line 3: this row does not have"),
    "far too many": (CLEAN.replace("Nice", f"Nice,,,{SECRET}"), "users.csv, line 3: this row does not have"),
    "an open quote": (CLEAN.replace("Nice", f'"{SECRET}'), "users.csv, line 3: a quote is not closed"),
    "an open quote first": (CLEAN.replace("u2", f'"{SECRET}'), "users.csv, line 3: a quote is not closed"),
    "a title that is misquoted": ('\ufeff"Users\nof March"\n' + CLEAN, "the lines above line 3 hide the header"),
    "text after a quote": (CLEAN.replace("Nice", f'"5" {SECRET}'), "users.csv, line 3: a quote is not closed"),
    "a stray CR": (CLEAN.replace("Nice\n", f"{SECRET}\r"), "carriage return"),
    "text in a sum": ("Title\n\n" + CLEAN.replace("0.5", SECRET), "line 5: column `amount` holds text"),
    "text in a truth value": (CLEAN.replace("false", SECRET), "column `bought` holds text"),
    "infinity": (CLEAN.replace("0.5", "inf"), "`amount` is infinite"),
    "a bad time": (CLEAN.replace("2026-03-13 11:00:00", SECRET), "line 3: column `at` is empty or is not a time"),
    "no header": ("\n".join(LINES[1:]).replace("u1", SECRET), "Check that it has a header row"),
    "no header but a known word": (f"{SECRET},variant,2026-03-13\n", "has no column `id`"),
    "a name twice": (CLEAN.replace("city", "Amount"), "columns 4 and 6 have the same name"),
    "another encoding": (CLEAN.replace("Nice", SECRET).encode("latin-1"), "set `encoding`"),
    "UTF-16": (CLEAN.encode("utf-16"), "set `encoding`"),
    "1,234": (CLEAN.replace("1234.5", '"1,234"').replace("0.5", "5"), 'set `decimal: ","` or `decimal: "."`'),
}


@pytest.mark.parametrize("fault", JUNK)
def test_a_fault_is_placed_without_its_content(tmp_path, fault):
    content, expected = JUNK[fault]
    save(tmp_path, content)
    message = refusal(tmp_path, config())
    assert expected in message
    assert SECRET not in message


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("users.jsonl", JSON_LINES + f'{{"id": "{SECRET}', "users.jsonl, line 5: JSON Lines has one whole object"),
        ("users.json", f'[{{"id": "{SECRET}"}}]', "users.json, line 1: JSON Lines has one whole object"),
        ("users.parquet", SECRET * 9, "users.parquet is damaged"),
        ("users.csv.gz", gzip.compress(CLEAN.encode())[:-20], "users.csv.gz is damaged"),
        ("users.xlsx", SECRET, "save as CSV"),
        ("users.avro", SECRET, "is not a Parquet, CSV, TSV or JSON Lines file"),
    ],
    ids=["cut line", "array", "parquet", "gzip", "xlsx", "avro"],
)
def test_a_file_that_is_not_what_it_says_is_named(tmp_path, name, content, expected):
    save(tmp_path, content, name)
    message = refusal(tmp_path, config())
    assert expected in message
    assert SECRET not in message


def test_a_footer_is_refused_in_a_table_without_times(tmp_path):
    save(tmp_path, CLEAN + f"{SECRET},,,,,\n")
    assert "line 6: this last line is not an assignment" in refusal(tmp_path, config(time=None))


def test_dates_that_read_two_ways_need_a_format(tmp_path):
    save(tmp_path, respelled("%m/%d/%Y").replace("03/13", "3/2").replace("03/14", "3/4"))
    settings = config()
    settings["experiments"]["test"] |= {"start": "2026-03-02", "end": "2026-03-04"}
    message = refusal(tmp_path, settings)
    assert all(part in message for part in ("`at`", '`time_format: "%m/%d/%Y"`', '`time_format: "%d/%m/%Y"`'))
    settings["assignments"]["time_format"] = "%m/%d/%Y"
    assert values(tmp_path, settings) == EXPECTED
    settings["assignments"] |= {"time_format": "%Q", "where": "true"}
    assert "`assignments.time_format` is not a strptime format" in refusal(tmp_path, settings)


def test_explicit_keys_settle_what_is_unclear(tmp_path):
    rows = "u1,a,1773396000,1.234,NO\nu2,a,1773396000,NA,NO\nu3,b,1773482400,2.000,NO\n"
    save(tmp_path, "id,variant,at,amount,country\n" + rows)
    metrics = {"amount": METRICS["amount"] | {"where": "country <> 'SE'"}}
    keys = {"time_format": "epoch_s", "decimal": ",", "nulls": ["NA"], "text": ["country"]}
    assert values(tmp_path, config(metrics, **keys)) == {"amount": (617, 2000)}


def test_a_table_of_batches_is_read_by_the_same_rules(tmp_path):
    save(tmp_path, "\ufeffLitters\r\n\r\n Arm ;Y;N\r\n007;TRUE;1,0\n;;\r\nb;no;2\n", "batches.csv")
    table = read_small_table(tmp_path / "batches.csv", ["arm"], ["y", "n"])
    assert table.columns == {"arm": ["007", "b"], "y": [1, 0], "n": [1, 2]}
    with pytest.raises(InputError, match=r"has no column `arms`\. Did you mean `Arm`\?"):
        read_small_table(tmp_path / "batches.csv", ["arms"], ["y"])
