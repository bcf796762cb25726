"""Small side files: whom not to contact, who was contacted, and who has cancelled."""

import re
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from churn.buckets import on_threads
from churn.data.reading import names
from churn.data.reading.cells import as_labels, as_text, single_chunk
from churn.data.reading.contacted import NOT_REACHED, TICKS, was_contacted
from churn.data.reading.limits import EXAMPLES, ROUNDED_IDS, refusal
from churn.data.reading.optouts import is_opt_out_column, is_opt_out_file
from churn.data.reading.parts import DATA_SUFFIXES, may_be_data
from churn.data.reading.pieces import is_note, without_notes
from churn.data.reading.rows import ambiguities, infer_and_type
from churn.data.reading.schema import ID, LINE, Schema
from churn.data.reading.sources import Source
from churn.errors import Refusal
from churn.hashing import KEY
from churn.ids import rounded
from churn.settings import Reading
from churn.spelling import name_key

ACCOUNT = "#account"
LIST_ID = "list_id"
_CONTACTED = r"^(was|is)?contacted(yn|yesno|flag)?$"
_ABOUT_CONTACT = r"contact(ed|date)|^call(ed|date|on|at)|reached|status|outcome|result|disposition"
_OUR_OWN = r"(why|reason)_\d|offer|incentive|save_rate|churn_probability|expected_profit|value"
"""The list's columns, in which a 0 or a mention of voicemail is no answer."""
_NO_IDS = pa.schema({ID: pa.string(), LINE: pa.int64()})


def is_data_file(path: UPath) -> bool:
    if not may_be_data(path.name) or is_opt_out_file(path.name):
        return False
    return bool(re.search(DATA_SUFFIXES, path.name)) or path.is_dir()


def read_opt_outs(source: UPath, schema: Schema) -> pa.Table:
    """`ID`, `ACCOUNT` and `LINE` of every row on every sheet. A bare id is taken for both."""
    tables = [_NO_IDS.append(pa.field(ACCOUNT, pa.string())).empty_table()]
    for sheet in map(_opting_out, _sheets(source, schema, Reading())):
        own, account, general = (
            _column(sheet, schema, name) for name in (schema.id, schema.account, "customer_id")
        )
        if sheet.num_columns == 2 and not account:  # With `LINE`.
            own = account = sheet.column_names[0]
        elif not own:
            # `customer_id` is the account in some companies, and the id in our own lists.
            own, account = general, account or general
        if not (own or account):
            raise _no_id_column(source, schema)
        if general and general not in (own, account) and own:
            unmatchable = pc.and_(sheet[general].is_valid(), sheet[own].is_null())
            if not schema.account and (lines := _lines(sheet, unmatchable)):
                remedy = "Fill it in, or set columns.account to the extract's column of customers."
                message = "an id in every row", f"only '{general}'", remedy
                raise refusal("blank_id", *message, lines, column=own, file=source.name)
            account = account or general
        ids = {ID: own, ACCOUNT: account if schema.account else None}
        cells = {role: _ids(source, sheet, name) for role, name in ids.items()}
        tables.append(pa.table({ID: cells[ID], LINE: sheet[LINE], ACCOUNT: cells[ACCOUNT]}))
    return pa.concat_tables(tables)


def _opting_out(sheet: pa.Table) -> pa.Table:
    """Without the rows that answer no, where the sheet also lists those who may be contacted."""
    answers = [name for name in sheet.column_names if is_opt_out_column(name)]
    if not answers or sheet.num_columns == 2:
        return sheet
    said_no = [np.asarray(_answers(sheet[name])[1].fill_null(False)) for name in answers]
    return sheet.filter(~np.all(said_no, axis=0))


def read_contacts(source: UPath, schema: Schema, accept: bool = False) -> pa.Table:
    """`ID` and `LINE` in the file's order, and any of `contacted`, `offer` and `LIST_ID`."""
    tables = [_NO_IDS.empty_table()]
    for sheet in map(without_notes, _sheets_with_ids(source, schema, Reading())):
        column = _id_column(source, sheet, schema)
        sheet = sheet.filter(sheet[column].is_valid())
        cells = {ID: _ids(source, sheet, column), LINE: sheet[LINE]}
        if name := _column(sheet, schema, LIST_ID):
            cells[LIST_ID] = sheet[name]
        if (name := _column(sheet, schema, "offer")) and name != column:
            cells["offer"], sheet = sheet[name], sheet.drop_columns(name)
        if name := _contacted_column(sheet):
            cells["contacted"] = _yes_or_no(source, sheet, name)
        elif not accept:
            _check_for_answers(source, sheet.drop_columns([column, LINE]), schema)
        tables.append(pa.table(cells))
    table = pa.concat_tables(tables, promote_options="default")
    several_sheets = (np.diff(table[LINE]) <= 0).any() and not source.is_dir()
    if several_sheets and not accept and "contacted" not in table.column_names:
        remedy = "Fill in 'contacted' on each or, if everyone on them was reached, --accept."
        raise refusal("unknown_answers", "one sheet of ids", "several", remedy, file=source.name)
    return table


def read_cancellations(source: UPath, schema: Schema) -> pa.Table:
    """`KEY`, `ID`, `date` and `LINE`, in the file's order."""
    columns = {KEY: pa.uint64(), ID: pa.string(), "date": pa.date32(), LINE: pa.int64()}
    sheets = _sheets_with_ids(source, schema, schema.reading)
    found = [_cancellations(source, each, schema) for each in sheets if len(each)]
    return pa.concat_tables([pa.schema(columns).empty_table(), *found])


def _cancellations(source: UPath, sheet: pa.Table, workspace_schema: Schema) -> pa.Table:
    ids = _id_column(source, sheet, workspace_schema)
    others = {name_key(name) for name in (*workspace_schema.types, *workspace_schema.unused)}
    if name_key(ids) in others:  # Such as `customer_id`, where a row is a subscription.
        raise _no_id_column(source, workspace_schema)
    dates = _date_column(source, sheet.drop_columns([ids, LINE]).column_names)
    undated = sheet.filter(sheet[dates].is_null())[-EXAMPLES:].to_pylist()
    notes = [row.pop(LINE) for row in undated if is_note([row[n] for n in row if n != LINE])]
    sheet = sheet.filter(pc.invert(pc.is_in(sheet[LINE], pa.array(notes, pa.int64()))))
    schema = Schema(
        id=ids,
        label=None,
        churned=(),
        types={dates: "date"},
        features=(),
        reading=workspace_schema.reading,
        exact_ids=workspace_schema.exact_ids,
    )
    typed, parse_stats = infer_and_type(sheet, schema)
    if findings := ambiguities(parse_stats, schema):
        raise Refusal(source.name, findings)
    for role, name, cells in (("id", ids, typed[ID]), ("date", dates, typed[dates])):
        if lines := _lines(sheet, cells.is_null()):
            remedy = "Fill it in, or drop the row."
            message = f"the {role} in every row", "none that can be read", remedy
            raise refusal(f"blank_{role}", *message, lines, column=name, file=source.name)
    cells = [typed[KEY], _ids(source, sheet, ids), typed[dates], typed[LINE]]
    return pa.table(cells, [KEY, ID, "date", LINE])


def _sheets_with_ids(source: UPath, schema: Schema, reading: Reading) -> list[pa.Table]:
    """Where some sheet names its column of ids, the others hold only notes or totals."""
    sheets = _sheets(source, schema, reading)
    return [each for each in sheets if _named_id(each, schema)] or sheets


def _sheets(source: UPath, schema: Schema, reading: Reading) -> list[pa.Table]:
    """A table of text for each header in the file, with `LINE` last."""
    file = Source(source, reading, every_row=True)
    blocks = [
        pa.table(
            {name: as_text(single_chunk(raw[name])) for name in raw.drop_columns(LINE).column_names}
            | {LINE: pc.add(raw[LINE], before)}
        )
        for raw, before in file.scan(lambda _, raw: raw, on_threads)
        if raw.num_columns > 1
    ]
    alike = groupby(blocks, lambda block: block.column_names)
    return [_with_first_id(pa.concat_tables(each), schema) for _, each in alike]


def _with_first_id(sheet: pa.Table, schema: Schema) -> pa.Table:
    """Keeps the header of a one-column list as an id, unless it is clearly a heading."""
    header = sheet.column_names[0]
    if sheet.num_columns > 2 or _named_id(sheet, schema) or _column(sheet, schema, schema.account):
        return sheet
    if name_key(header) in ("id", "ids") or names.suggests(header, names.CUSTOMER_ID):
        return sheet
    id_like = r"[\d@]"
    others = pc.all(pc.match_substring_regex(sheet[header], id_like)).as_py()
    if others and not re.search(id_like, header):
        return sheet
    return pa.concat_tables([pa.table({header: [header], LINE: [1]}, schema=sheet.schema), sheet])


def _column(sheet: pa.Table, schema: Schema, name: str | None) -> str | None:
    return schema.find(sheet.column_names).get(name_key(name)) if name else None


def _named_id(sheet: pa.Table, schema: Schema) -> str | None:
    return _column(sheet, schema, schema.id) or _column(sheet, schema, "customer_id")


def _id_column(source: UPath, sheet: pa.Table, schema: Schema) -> str:
    if name := _named_id(sheet, schema):
        return name
    if sheet.num_columns == 2:
        return str(sheet.column_names[0])
    raise _no_id_column(source, schema)


def _no_id_column(source: UPath, schema: Schema) -> Refusal:
    remedy = "Give the column of ids that name in the first row of every sheet."
    column = schema.id or "customer_id"
    return refusal("id_missing", "a column of ids", "none", remedy, column=column, file=source.name)


def _ids(source: UPath, sheet: pa.Table, column: str | None) -> pa.ChunkedArray:
    if column is None:
        return pa.chunked_array([pa.nulls(len(sheet), pa.string())])
    if lines := _lines(sheet, pa.array(rounded(sheet[column]))):
        remedy = "Export the file again, with the ids as text."
        raise refusal("rounded_ids", *ROUNDED_IDS, remedy, lines, file=source.name)
    return sheet[column]


def _answers(cells: pa.ChunkedArray) -> tuple[pa.Array, pa.Array]:
    """Which cells say yes, and which no."""
    answers = as_labels(single_chunk(cells)).cast(pa.string())
    return pc.equal(answers, "yes"), pc.equal(answers, "no")


def _contacted_column(sheet: pa.Table) -> str | None:
    """One that is wholly blank, as our own lists have it, counts as none."""
    named = (name for name in sheet.column_names if names.suggests(name, _CONTACTED))
    filled = (name for name in named if sheet[name].null_count < len(sheet))
    return next((name for name in filled if not name.endswith("(extract)")), None)


def _yes_or_no(source: UPath, sheet: pa.Table, column: str) -> pa.Array:
    cells = single_chunk(sheet[column]).dictionary_encode()
    texts = cells.dictionary.to_pylist()
    # Beside a tick, an x is a cross. Beside a yes, it could be either.
    x_is_a_tick = not any(was_contacted(each, x_is_a_tick=False) for each in texts)
    answers = pa.array([was_contacted(each, x_is_a_tick) for each in texts], pa.bool_())
    answers = answers.take(cells.indices)
    if lines := _lines(sheet, pc.and_(cells.is_valid(), answers.is_null())):
        remedy = "Write yes or no for each customer, and keep remarks in another column."
        message = "yes or no", "something that could mean either", remedy
        raise refusal("not_yes_or_no", *message, lines, column=column, file=source.name)
    return answers


def _check_for_answers(source: UPath, sheet: pa.Table, schema: Schema) -> None:
    """Refuses a column, such as `call result`, that may say who was not reached."""
    known = {name_key(name) for name in (*schema.types, *schema.unused)}
    for name in sheet.column_names:
        cells = sheet[name]
        if re.fullmatch(_OUR_OWN, name) or cells.null_count == len(cells):
            continue
        if name_key(name.removesuffix(" (extract)")) in known:
            continue
        yes, no = (pc.sum(each).as_py() or 0 for each in _answers(cells))
        ticks = pc.all(pc.is_in(pc.utf8_lower(cells.drop_null()), pa.array(TICKS)))
        answered = yes + no > (len(cells) - cells.null_count) / 2 or ticks.as_py()
        answered = answered or pc.any(pc.match_substring_regex(cells, f"(?i){NOT_REACHED}")).as_py()
        if yes < len(cells) and (answered or names.suggests(name, _ABOUT_CONTACT)):
            raise refusal(
                "unknown_answers",
                "who was reached in a column called 'contacted'",
                "another column that may say so",
                "Put yes or no in 'contacted'. If everyone in the file was contacted, "
                "remove it or add --accept.",
                column=name,
                file=source.name,
            )


def _date_column(source: UPath, columns: list[str]) -> str:
    for pattern in (
        "^date$",
        rf"^(?=.*({names.ABOUT_LEAVING}|end))(?=.*({names.DATE}|(on|at)$))",
        names.DATE,
        "",
    ):
        found = [name for name in columns if names.suggests(name, pattern)]
        if len(found) == 1:
            return found[0]
    message = "one column with the day of leaving", "none or several", "Call that column 'date'."
    raise refusal("date_missing", *message, column="date", file=source.name)


def _lines(table: pa.Table, marked: pa.Array) -> tuple[int, ...]:
    return tuple(table[LINE].filter(marked)[:EXAMPLES].to_pylist())
