import gzip
import pickle
import shutil
import subprocess
import sys
from datetime import timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from upath import UPath

from churn.buckets import Bucket
from churn.data.reading import ingest as ingest_module
from churn.data.reading import pieces
from churn.data.reading.extract import stored
from churn.data.reading.ingest import ingest
from churn.data.reading.schema import ID, LABEL, LEFT, LINE
from churn.hashing import KEY, keys_of

KINDS = {"spend": "number", "plan": "category"}
HEADER = "id,spend,plan,churn\n"
ROWS = [f"c{i},{i}.5,{'abc'[i % 3]},{'No' if i % 4 else 'Yes'}\n" for i in range(300)]
FILE = HEADER + "".join(ROWS)


def digests(extract):
    return extract.profile.columns, extract.profile.id_digest


def test_a_table_is_typed_and_sorted_by_the_ids_hash(desk):
    extract = desk.extract(FILE, KINDS)
    table = extract.read()
    assert table.column_names == [KEY, ID, LINE, LABEL, LEFT, "plan", "spend"]
    assert table[KEY].to_pylist() == keys_of(table[ID]).tolist() == sorted(table[KEY].to_pylist())
    assert table["spend"].to_pylist() == [line - 1.5 for line in table[LINE].to_pylist()]
    assert extract.profile.labels == {"no": 225, "yes": 75}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("plan", ["b", '"b\nand, ""more""\n\nlines"', 'b 5" wide'])
@pytest.mark.parametrize("id_name", ["id", ""])
def test_pieces_and_buckets_change_nothing(desk, request, pack, plan, id_name):
    content = pack(FILE.replace(",b,", f",{plan},").replace("c99,", "\nc99,").encode())
    whole = desk.extract(content, KINDS, id=id_name)
    request.getfixturevalue("small_blocks")
    divided = desk.extract(content, KINDS, id=id_name)
    assert whole.profile.buckets == 1 < divided.profile.buckets
    assert divided.read().to_pydict() == whole.read().to_pydict()
    assert digests(divided) == digests(whole)
    assert max(whole.read()[LINE].to_pylist()) == 302 + 100 * plan.count("\n")


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_workers_share_one_file_and_may_repeat_their_work(desk, suffix):
    table = pa.table({"id": range(300), "spend": [i / 4 for i in range(300)]})
    path = desk.path(f"extract.{suffix}")
    if suffix == "parquet":
        pq.write_table(table, path.path, row_group_size=50)
    elif suffix == "csv":
        table.to_pandas().to_csv(path.path, index=False)
    else:
        table.to_pandas().to_json(path.path, orient="records", lines=True)
    shares = []

    def far_away(work, items):
        work, items = pickle.loads(pickle.dumps((work, list(items))))
        shares.append(len(items))
        return [pickle.loads(pickle.dumps(work(item) and work(item))) for item in items]

    typed = ingest(path, desk.schema(KINDS), desk.path("typed"), far_away)[""].read().sort_by(LINE)
    assert min(shares) > 1
    assert typed["spend"] == table["spend"]
    assert typed[LINE][-1].as_py() == 300 + (suffix == "csv")


@pytest.fixture(scope="module")
def bucketed(desk):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ingest_module, "BUCKET_CELLS", 300)
        patch.setattr("churn.data.reading.store.ROW_GROUP", 10)
        return desk.extract(FILE, KINDS)


@given(st.data())
def test_any_range_of_keys_can_be_read(bucketed, data):
    keys = sorted(keys_of(pa.array([f"c{i}" for i in range(300)])).tolist())
    ends = st.sampled_from(keys) | st.integers(0, 2**64 - 1)
    first, last = sorted([data.draw(ends), data.draw(ends)])
    table = bucketed.read(["spend", "plan"], Bucket(first, last))
    assert table.column_names == [KEY, "spend", "plan"]
    assert table[KEY].to_pylist() == [key for key in keys if first <= key <= last]
    assert {column.num_chunks for column in table.columns} == {1}


def test_an_exact_repeat_is_dropped_and_counted(desk):
    extract = desk.extract(FILE + "c7,7.50,B,no\n" + ROWS[7], KINDS)
    assert (extract.profile.rows, extract.profile.repeated) == (300, 2)
    assert digests(extract) == digests(desk.extract(FILE, KINDS))


def test_without_an_id_twins_stay_and_their_order_is_not_the_files(desk):
    rows = ["1,1,a,Yes\n", "2,1,a,No\n", "3,1,a,No\n", "4,2,a,No\n"]
    forth, back = (
        desk.extract(HEADER + "".join(r), KINDS, id="").read() for r in (rows, rows[::-1])
    )
    assert forth.drop_columns([ID, LINE]) == back.drop_columns([ID, LINE])
    assert sorted(forth[ID].to_pylist()) == ["1", "2", "3", "4"]
    assert len(forth[KEY].unique()) == 2


@pytest.mark.parametrize("id_name", ["id", ""])
def test_only_the_labels_digest_depends_on_the_label(desk, id_name):
    one, other = (desk.extract(f, KINDS, id=id_name) for f in (FILE, FILE.replace("Yes", "")))
    assert digests(one) == digests(other)
    assert one.profile.label_digest != other.profile.label_digest


def test_swapping_two_customers_values_changes_that_columns_digest(desk):
    one = desk.extract(HEADER + "a,1,x,No\nb,2,y,No\n", KINDS).profile.columns
    other = desk.extract(HEADER + "a,2,x,No\nb,1,y,No\n", KINDS).profile.columns
    assert one["spend"] != other["spend"]
    assert one["plan"] == other["plan"]


def test_missing_columns_are_blank_and_new_ones_are_listed(desk):
    extract = desk.extract("ID,Spend,Extra\na,1,2\n", KINDS)
    assert (extract.profile.missing, extract.profile.new) == (("plan", "churn"), ("Extra",))
    assert extract.read(["plan", LEFT]).drop_columns(KEY).to_pylist() == [
        {"plan": None, LEFT: None}
    ]


def test_each_month_of_one_file_is_its_own_extract(desk):
    january = "month,id,spend\n2026-01-31,a,1\n2026-01-31,b,#\n"
    both = desk.months(january + "Feb 2026,a,3\n", KINDS, month="month")
    assert {month: each.profile.rows for month, each in both.items()} == {
        "2026-01": 2,
        "2026-02": 1,
    }
    assert [each.profile.columns["spend"].junk for each in both.values()] == [1, 0]
    assert both["2026-01"].profile == desk.months(january, KINDS, month="month")["2026-01"].profile
    assert both["2026-02"].read()["spend"].to_pylist() == [3]


def test_a_finished_ingest_reopens_after_a_move_and_an_unfinished_one_does_not(desk):
    folder, moved = desk.path("typed"), desk.path("moved")
    (folder / "spilled").mkdir(parents=True)
    (folder / "spilled" / "7-0").write_text("left by a killed run")
    assert stored(folder) is None
    table = ingest(desk.file(FILE), desk.schema(KINDS), folder)[""].read()
    shutil.move(folder.path, moved.path)
    assert stored(moved)[""].read() == table


def test_source_and_folder_need_not_be_on_a_disk(desk, monkeypatch):
    monkeypatch.setattr(pieces, "BLOCK_BYTES", 2_000)
    store = UPath("memory://reading")
    (store / "parts" / "a.csv").write_text(FILE)
    extract = ingest(
        store / "parts", desk.schema(KINDS), store / "typed", lambda f, x: [*map(f, x)]
    )
    assert digests(extract[""]) == digests(desk.extract(FILE, KINDS))
    assert len(stored(store / "typed")[""].read()) == 300


def test_nested_records_are_flattened(desk):
    content = '{"id": 1, "plan": {"fee": 1.234}, "calls": [4, 5]}\n{"id": 2, "plan": null}\n'
    rows = desk.rows(content, {"plan.fee": "number", "calls": "number"})
    assert (rows["plan.fee"], rows["calls"]) == ([1.234, None], [2, None])


def test_json_lines_keep_long_ids_and_local_dates(desk):
    content = "".join(
        f'{{"id": {10**20 + i}, "at": "2026-01-31T23:30:00-05:00"}}\n' for i in (1, 2)
    )
    rows = desk.rows(content, {"at": "date"})
    assert rows[ID] == ["100000000000000000001", "100000000000000000002"]
    assert {day.day for day in rows["at"]} == {31}


def test_bytes_in_a_parquet_column_are_no_obstacle(desk):
    path = desk.path("extract.parquet")
    pq.write_table(pa.table({"id": ["a"] * 50, "plan": [b"\xff"] * 50}), path.path)
    assert desk.rows(path, KINDS)["plan"] == ["\\xff"]


@pytest.mark.parametrize(
    ("encoding", "plans"),
    [
        ("cp1251", ["Базовый", "Премиум"]),
        ("cp1250", ["Łódź", "Kraków", "Gdańsk"]),
        ("gbk", ["高级", "基础"]),
        ("shift_jis", ["東京", "大阪", "プラン"]),
        ("utf-16-le", ["Basic", "Plus"]),
    ],
)
def test_the_encoding_is_detected(desk, encoding, plans):
    rows = "".join(f"{i},{plan}\n" for i, plan in enumerate(plans * 30))
    assert desk.rows(f"id,plan\n{rows}".encode(encoding), KINDS)["plan"] == plans * 30


@pytest.mark.parametrize("names", [["Câmara", "Santos"], ["Quiroga", "Acuña", "Sandoval"]])
def test_western_names_are_not_taken_for_baltic_ones(desk, names):
    rows = "".join(f"{i},{name},Basic,9.99,no\n" for i, name in enumerate(names * 100))
    content = f"id,plan,tier,fee,churn\n{rows}".encode("cp1252")
    assert desk.rows(content, KINDS)["plan"] == names * 100


@pytest.mark.parametrize("encoding", ["cp1252", "mac_roman", "cp500", "utf-16"])
def test_the_encoding_in_the_settings_is_obeyed(desk, encoding):
    content = "id,plan\n1,Logroño\n".encode(encoding)
    assert desk.rows(content, KINDS, {"encoding": encoding})["plan"] == ["Logroño"]


def test_a_byte_order_mark_is_no_part_of_the_first_name(desk):
    content = "id,plan\n1,a\n".encode("utf-8-sig")
    assert desk.rows(content, KINDS, {"encoding": "utf-8"})["#id"] == ["1"]


@pytest.mark.parametrize("end", ["\n", "\r"])
def test_the_first_letters_beyond_ascii_may_lie_far_down_the_file(desk, end):
    content = end.join(
        [
            "id,plan",
            *(f"{i:060},a" for i in range(4_000)),
        ]
    )
    for encoding, plan in (("utf-8", "Café"), ("cp1251", "Базовый тариф")):
        data = f"{content}{end}x,{plan}".encode(encoding)
        assert desk.rows(data, KINDS)["plan"][-1] == plan


@pytest.mark.parametrize(
    "content",
    [
        "id,spend,plan,\na,1,x\nb,2,y\n",
        "id,spend,plan\na,1,x,\nb,2,y,\n",
        'id, spend, plan\na, 1, "x"\nb, 2, "y"\n',
        "id,spend,plan\na,1,x\nb,2,y\nTotal,3,\n",
        "Title\r\r\nid,spend,plan\r\r\na,1,x\r\r\nb,2,y\r\r\n",
    ],
)
def test_untidy_text_files_are_read(desk, content):
    rows = desk.rows(content, KINDS)
    assert (rows["spend"], rows["plan"]) == ([1, 2], ["x", "y"])


def test_opening_a_stored_extract_does_not_need_pandas():
    code = "import sys, churn.data.reading.extract; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_category_of_very_many_values_survives_storage(desk):
    plans = [f"postcode-{i:012}" for i in range(6_000)]
    assert desk.column(plans, "category") == plans


@pytest.mark.parametrize(
    ("above", "between", "below"),
    [
        ("", "", '\n"Churn"\n"Generated By:  Ann Lee"\n"Acme"\n'),
        ("", "---,-----,----,-----\n", "\n(300 rows affected)\n"),
        ("", "---+-----+----+-----\n", "(300 rows)\n"),
        ("", "", "Total (300 records),9,,\nAverage,3,,\n"),
        ("", "", "\x1a"),
        ("Report,Customers,2026-01-31\n\n", "", ""),
    ],
)
def test_what_a_report_writes_around_its_table_is_no_customer(desk, above, between, below):
    content = above + HEADER + between + "".join(ROWS) + below
    assert digests(desk.extract(content, KINDS)) == digests(desk.extract(FILE, KINDS))


def test_records_are_found_under_any_wrapper(desk):
    content = '{"ok": true, "result": {"page": 1, "records": [{"id": "a"}, {"id": "b"}]}}'
    assert desk.rows(content, {})[ID] == ["a", "b"]


def test_a_warehouses_decimals_and_durations_read_as_they_are_shown(desk):
    def decimals(*values):
        return pa.array(map(Decimal, values), pa.decimal128(38, 9))

    path = desk.path("extract.parquet")
    columns = {"id": decimals(100, 7), "churn": decimals(0, 1), "spend": [timedelta(1.5), None]}
    pq.write_table(pa.table(columns), path.path)
    rows = desk.rows(path, KINDS)
    assert (rows[ID], rows[LEFT], rows["spend"]) == (["100", "7"], [False, True], [1.5, None])
