"""Who has asked not to be contacted."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from churn.arrays import Mask
from churn.buckets import Bucket, ParallelMap, on_threads, split
from churn.campaign.records import OptOutCount
from churn.data.outcomes.timeline import Timeline
from churn.data.reading.accounts import PERSON, person_keys
from churn.data.reading.cells import as_labels, single_chunk
from churn.data.reading.erased import ERASED_FILE, NOBODY, Erased
from churn.data.reading.extract import Extract
from churn.data.reading.limits import EXAMPLES, refusal
from churn.data.reading.lists import ACCOUNT, read_opt_outs
from churn.data.reading.matching import CustomerIndex, Matches
from churn.data.reading.optouts import is_opt_out_column
from churn.data.reading.schema import ID, LINE, Schema
from churn.errors import Refusal, UsageError
from churn.files import load
from churn.hashing import Keys
from churn.ids import MIXED_CASE, without_decimal

_FEW = 5
"""A file with fewer opt-outs than this may match nobody, as they may all have left."""
_UNCHECKED = "To go on without them, set campaign.check_opt_outs = false."


def linked_months(timeline: Timeline, pmap: ParallelMap = on_threads) -> list[CustomerIndex]:
    """The timeline's own month, and those before it for as long as ids carry over."""
    months = [timeline.month, *timeline.same_ids(timeline.month)]
    return [CustomerIndex(timeline.extracts[m], timeline.schema.account, pmap) for m in months]


def opted_out(
    files: Sequence[UPath], months: Sequence[CustomerIndex], schema: Schema, check: bool
) -> tuple[Keys, tuple[OptOutCount, ...]]:
    """Who has opted out, and what each source matched. `months` are the `linked_months`."""
    if files and not schema.id:
        raise UsageError(f"{files[0].name} needs customers to have an id. Set columns.id.")
    hashes = [file for file in files if file.name == ERASED_FILE]
    erased = load(hashes[0], Erased) if hashes else NOBODY
    found = [_in_file(file, months, schema, check, erased) for file in files if file not in hashes]
    if erased and len(blocked := _erased_opt_outs(months[0], erased)):
        count = OptOutCount(source="Erased opt-outs", ids=len(blocked), matched=len(blocked))
        found.append((blocked, count))
    columns = _columns(months[0].extract, schema)
    found += [_in_column(name, months[0]) for name in columns]
    people = np.unique(np.concatenate([np.empty(0, np.uint64), *(keys for keys, _ in found)]))
    for name in columns if check and schema.id else ():
        _check_column(name, months, people)
    return people, tuple(count for _, count in found)


def _in_file(
    file: UPath, months: Sequence[CustomerIndex], schema: Schema, check: bool, erased: Erased
) -> tuple[Keys, OptOutCount]:
    table = unknown = read_opt_outs(file, schema)
    columns = {ID: ID} | ({ACCOUNT: schema.account} if schema.account else {})
    people, remaining = [], []
    for customers in months:
        matches = [
            customers.match(unknown[given], column).preferring_exact(intact(unknown[given]))
            for given, column in columns.items()
        ]
        people += [each.pairs[PERSON].to_numpy() for each in matches]
        unknown = unknown.filter(sum(each.counts for each in matches) == np.zeros(len(unknown)))
        remaining.append(unknown)
        # An opt-out under a subscription that has ended still covers its person's other ones.
        if len(unknown) < len(table) and not schema.account:
            break
    absent = remaining[0]
    if check:
        _check_blanks(file, absent)
        for given, column in columns.items():
            for near in (months[0].by_digits, months[0].by_first_digits):
                _check_spelling(file, absent, near(absent[given], column))
        gone = erased.has_ids(table[ID]) | erased.has_accounts(table[ACCOUNT])
        if len(unknown) == len(table) >= _FEW and not gone.any():
            raise _matches_nobody(file, table, months[0].extract)
    count = OptOutCount(source=file.name, ids=len(table), matched=len(table) - len(absent))
    return np.concatenate(people), count


def _erased_opt_outs(customers: CustomerIndex, erased: Erased) -> Keys:
    """The people whom an erased opt-out could stand for, such as `007` for `7`."""
    work = partial(_blocked, customers.extract, customers.account, erased)
    return np.concatenate(customers.pmap(work, split(customers.extract.profile.buckets)))


def _blocked(extract: Extract, account: str | None, erased: Erased, bucket: Bucket) -> Keys:
    names = [ID, *filter(None, [account])]
    table = extract.read(names, bucket)
    blocked = np.any([erased.in_opt_outs(table[name]) for name in names], axis=0)
    return person_keys(table.filter(blocked), account)


def intact(ids: pa.ChunkedArray) -> Mask:
    """A leading zero or mixed case has survived. But `7` may be what is left of `007`."""
    return np.asarray(
        pc.match_substring_regex(without_decimal(ids), f"^0|{MIXED_CASE}").fill_null(False)
    )


def _check_blanks(file: UPath, rows: pa.Table) -> None:
    if len(lines := rows[LINE].filter(pc.and_(rows[ID].is_null(), rows[ACCOUNT].is_null()))):
        said = "an id in every row", f"none in {len(lines):,}", f"Fill them in. {_UNCHECKED}"
        raise refusal("blank_id", *said, lines[:EXAMPLES].to_pylist(), file=file.name)


def _check_spelling(file: UPath, unknown: pa.Table, by_digits: Matches) -> None:
    if len(rows := np.unique(by_digits.rows)):
        theirs, ours = by_digits.given[rows[0]], by_digits.pairs["spelling"][0]
        raise refusal(
            "ids_respelt",
            f"ids as the extract has them, such as '{ours}'",
            f"{len(rows):,} such as '{theirs}', which match only by some of their digits",
            f"Write them as the extract does. {_UNCHECKED}",
            unknown[LINE].take(rows[:EXAMPLES]).to_pylist(),
            file=file.name,
        )


def _matches_nobody(file: UPath, table: pa.Table, extract: Extract) -> Refusal:
    ours = extract.read([ID], split(max(extract.profile.rows // 1000, 1))[0])[ID][0]
    return refusal(
        "ids_unknown",
        f"ids of customers, such as '{ours}'",
        f"{len(table):,} such as '{pc.coalesce(table[ID], table[ACCOUNT])[0]}', and none matches",
        f"List the extract's ids, or set columns.account if these are accounts. {_UNCHECKED}",
        file=file.name,
    )


def _columns(extract: Extract, schema: Schema) -> list[str]:
    if new := [name for name in extract.profile.new if is_opt_out_column(name)]:
        raise UsageError(
            f"The extract's new column '{new[0]}' says who must not be contacted, but is not read. "
            f'Add `"{new[0]}" = "none"` under [columns.kinds] in churn.toml.'
        )
    names = [name for name in schema.types if is_opt_out_column(name)]
    if unread := [name for name in names if extract.profile.columns[name].junk]:
        raise UsageError(
            f"'{unread[0]}' says who must not be contacted, and some of its cells are no "
            f'{schema.types[unread[0]]}. Set it to "none" under [columns.kinds] in churn.toml.'
        )
    return names


def _check_column(name: str, months: Sequence[CustomerIndex], covered: Keys) -> None:
    """A column that was reset, emptied or recoded would let everyone be listed, or nobody."""
    now, profile = months[0], months[0].extract.profile
    marked = _in_column(name, now)[1].ids
    before = next((p for each in months[1:] if len(p := _in_column(name, each)[0])), covered[:0])
    lost = np.setdiff1d(before, covered)
    if len(lost):
        rows = now.extract.read([*filter(None, [now.account])])
        lost = np.intersect1d(lost, person_keys(rows, now.account))
    if len(lost) >= max(_FEW, marked):
        found = f"{len(lost):,} customers who had opted out and are no longer marked"
        remedy = f"Export the column as before, or list them in do_not_contact.csv. {_UNCHECKED}"
    elif marked == profile.rows >= _FEW:
        found, remedy = "every customer marked", "Write no, or nothing, for those who have not."
    else:
        return
    raise refusal(
        "opt_outs_lost", "who has opted out", found, remedy, column=name, file=profile.file
    )


def _in_column(name: str, customers: CustomerIndex) -> tuple[Keys, OptOutCount]:
    marked = partial(_marked, customers.extract, customers.account, name)
    people = np.concatenate(customers.pmap(marked, split(customers.extract.profile.buckets)))
    return people, OptOutCount(source=f"The column '{name}'", ids=len(people), matched=len(people))


def _marked(extract: Extract, account: str | None, name: str, bucket: Bucket) -> Keys:
    """Anything but a blank or a clear no is an opt-out: a yes, a date or a reason."""
    table = extract.read([name, *filter(None, [account])], bucket)
    answers = as_labels(single_chunk(table[name].cast(pa.string()))).cast(pa.string())
    return person_keys(table.filter(pc.not_equal(answers, "no")), account)
