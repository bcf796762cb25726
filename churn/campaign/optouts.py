"""Who has asked not to be contacted."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from churn.arrays import Mask
from churn.buckets import Bucket, split
from churn.campaign.records import OptOutCount
from churn.data.reading.accounts import PERSON, person_keys
from churn.data.reading.cells import as_labels, whole
from churn.data.reading.extract import Extract
from churn.data.reading.limits import EXAMPLES, refusal
from churn.data.reading.lists import ACCOUNT, read_opt_outs
from churn.data.reading.matching import CustomerIndex, Matches
from churn.data.reading.optouts import is_opt_out_column
from churn.data.reading.schema import ID, LINE, Schema
from churn.errors import Refusal, UsageError
from churn.hashing import Keys
from churn.ids import plain

_FEW = 5
"""A file with fewer opt-outs than this may match nobody, as they may all have left."""
_ALLOW = "If they are no customers, set campaign.allow_unknown_opt_outs = true."


def opted_out(
    files: Sequence[UPath], customers: CustomerIndex, schema: Schema, allow_unknown: bool
) -> tuple[Keys, tuple[OptOutCount, ...]]:
    """The people whom the files or the extract's own columns name, and what each matched."""
    if files and not schema.id:
        raise UsageError(f"{files[0].name} needs customers to have an id. Set columns.id.")
    found = [_in_file(file, customers, schema, allow_unknown) for file in files]
    found += [_in_column(name, customers) for name in _columns(customers.extract, schema)]
    people = np.concatenate([np.empty(0, np.uint64), *(keys for keys, _ in found)])
    return np.unique(people), tuple(count for _, count in found)


def _in_file(
    file: UPath, customers: CustomerIndex, schema: Schema, allow_unknown: bool
) -> tuple[Keys, OptOutCount]:
    table = read_opt_outs(file, schema)
    columns = {ID: ID} | ({ACCOUNT: schema.account} if schema.account else {})
    matches = [
        customers.match(table[given], column).preferring_exact(_intact(table[given]))
        for given, column in columns.items()
    ]
    matched = sum(each.counts for each in matches) > np.zeros(len(table))
    if not allow_unknown:
        unknown = table.filter(~matched)
        for given, column in columns.items():
            _check_spelling(file, unknown, customers.by_digits(unknown[given], column))
        if len(table) >= _FEW and not matched.any():
            raise _matches_nobody(file, table, customers.extract)
    people = np.concatenate([each.pairs[PERSON].to_numpy() for each in matches])
    return people, OptOutCount(source=file.name, ids=len(table), matched=int(matched.sum()))


def _intact(ids: pa.ChunkedArray) -> Mask:
    """Which ids kept a leading zero or mixed case, and so are exact. `7` may have been `007`."""
    pattern = r"^0|\p{Ll}.*\p{Lu}|\p{Lu}.*\p{Ll}"
    return np.asarray(pc.match_substring_regex(plain(ids), pattern).fill_null(False))


def _check_spelling(file: UPath, unknown: pa.Table, by_digits: Matches) -> None:
    if len(rows := np.unique(by_digits.rows)):
        theirs, ours = by_digits.given[rows[0]], by_digits.pairs["spelling"][0]
        raise refusal(
            "ids_respelt",
            f"ids as the extract has them, such as '{ours}'",
            f"{len(rows):,} such as '{theirs}', which match only by their digits",
            f"Write them as the extract does. {_ALLOW}",
            unknown[LINE].take(rows[:EXAMPLES]).to_pylist(),
            file=file.name,
        )


def _matches_nobody(file: UPath, table: pa.Table, extract: Extract) -> Refusal:
    ours = extract.read([ID], split(max(extract.profile.rows // 1000, 1))[0])[ID][0]
    return refusal(
        "ids_unknown",
        f"ids of customers, such as '{ours}'",
        f"{len(table):,} such as '{pc.coalesce(table[ID], table[ACCOUNT])[0]}', and none matches",
        f"List the extract's ids, or set columns.account if these are accounts. {_ALLOW}",
        file=file.name,
    )


def _columns(extract: Extract, schema: Schema) -> list[str]:
    if new := [name for name in extract.profile.new if is_opt_out_column(name)]:
        raise UsageError(
            f"The extract's new column '{new[0]}' says who must not be contacted, but is not read. "
            f'Add `"{new[0]}" = "none"` under [columns.kinds] in churn.toml.'
        )
    return [name for name in schema.types if is_opt_out_column(name)]


def _in_column(name: str, customers: CustomerIndex) -> tuple[Keys, OptOutCount]:
    marked = partial(_marked, customers.extract, customers.account, name)
    people = np.concatenate(customers.pmap(marked, split(customers.extract.profile.buckets)))
    return people, OptOutCount(source=f"The column '{name}'", ids=len(people), matched=len(people))


def _marked(extract: Extract, account: str | None, name: str, bucket: Bucket) -> Keys:
    """Anything but a blank or a clear no is an opt-out: a yes, a date or a reason."""
    table = extract.read([name, *filter(None, [account])], bucket)
    answers = as_labels(whole(table[name].cast(pa.string()))).cast(pa.string())
    return person_keys(table.filter(pc.not_equal(answers, "no")), account)
