"""Who was really contacted."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from churn.arrays import Mask
from churn.campaign.sheets import as_typed
from churn.data.reading.accounts import PERSON
from churn.data.reading.matching import CustomerIndex, Matches
from churn.data.reading.schema import ID, LINE
from churn.errors import Finding, Refusal
from churn.hashing import KEY


def identify(given: pa.Table, customers: CustomerIndex) -> Matches:
    """The customers of a file of contacts, whose ids may still have the apostrophe of our CSV."""
    return customers.match(as_typed(given[ID])).preferring_exact()


def all_contacted(listed: pa.Table) -> pa.Table:
    return listed.append_column("contacted", pc.equal(listed["action"], "target"))


def record(listed: pa.Table, given: pa.Table, found: Matches, file: str) -> pa.Table:
    """The list with `contacted`, followed by a row of action `extra` for each other contact.

    `given` has `ID`, `LINE` and perhaps `contacted`, and `found` is its `identify`.
    """
    on_list = listed[KEY].to_numpy()
    # A listed customer whom a corrected extract has dropped is still known.
    position = pc.index_in(found.given, listed["customer_id"].combine_chunks())
    known = np.asarray(position.is_valid())
    keys, people = np.zeros((2, len(given)), np.uint64)
    keys[found.rows], people[found.rows] = found.pairs[KEY], found.pairs[PERSON]
    keys[known] = on_list[position.drop_null().to_numpy()]
    answers = given["contacted"] if "contacted" in given.column_names else None
    contacted = (
        np.ones(len(keys), bool) if answers is None else np.asarray(answers.fill_null(False))
    )
    off_list, unknown = ~np.isin(keys, on_list), ~known & (found.counts == 0)
    absent = listed["customer_id"].filter(~np.isin(on_list, keys))
    faults = {
        "ambiguous_ids": (~known & (found.counts > 1))
        | (off_list & _stripped(found.given, absent)),
        "unknown_ids": unknown,
        "conflicting_rows": ~unknown
        & np.isin(keys, np.intersect1d(keys[contacted], keys[~contacted])),
    }
    if answers is not None and not contacted.any():
        faults["blank_answers"] = np.asarray(answers.is_null())
    lines = given[LINE].to_numpy()
    if findings := [_finding(check, lines[rows]) for check, rows in faults.items() if rows.any()]:
        raise Refusal(file, findings)

    rows = np.flatnonzero(off_list & contacted)
    rows = rows[np.unique(keys[rows], return_index=True)[1]]
    extras = {
        KEY: keys[rows],
        "customer_id": found.pairs["spelling"].take(np.searchsorted(found.rows, rows)),
        "action": pa.repeat("extra", len(rows)),
        "contacted": contacted[rows],
    } | ({PERSON: people[rows]} if PERSON in listed.column_names else {})
    reached = listed.append_column("contacted", pa.array(np.isin(on_list, keys[contacted])))
    return pa.concat_tables([reached, pa.table(extras)], promote_options="default")


def _stripped(ids: pa.ChunkedArray, absent: pa.ChunkedArray) -> Mask:
    """Which ids may be an `absent` listed id whose zeros a spreadsheet dropped: 7 for 007."""
    as_numbers = pc.replace_substring_regex(absent, r"^\+?0*(\d+)$", r"\1")
    return np.asarray(pc.is_in(ids, value_set=as_numbers.combine_chunks()))


_FAULTS = {
    "ambiguous_ids": (
        "customer_id",
        "ids as they were listed",
        "with an id that could be either of two customers', as 7 could be 007",
        "A spreadsheet has read the ids as numbers. Start from targets.xlsx, where they are text.",
    ),
    "unknown_ids": (
        "customer_id",
        "ids from that month's extract",
        "with an id that is not in it",
        "Check the month, and write the ids as the list has them.",
    ),
    "conflicting_rows": (
        "contacted",
        "one answer for each customer",
        "that disagree about the same customer",
        "Keep one row for each customer.",
    ),
    "blank_answers": (
        "contacted",
        "yes for those who were reached",
        "left blank, and no yes at all",
        "Fill in yes or no, or leave the whole column blank if everyone in the file was contacted.",
    ),
}


def _finding(check: str, lines: NDArray[np.int64]) -> Finding:
    column, expected, found, remedy = _FAULTS[check]
    return Finding(
        check=check,
        column=column,
        expected=expected,
        found=f"{len(lines):,} row{'s' * (len(lines) > 1)} {found}",
        remedy=remedy,
        lines=tuple(np.sort(lines)[:5].tolist()),
    )
