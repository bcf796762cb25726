"""The month's scores, for every customer."""

from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray
from upath import UPath

from churn.buckets import WAVE, ParallelMap, in_waves
from churn.campaign.allocation import chosen
from churn.campaign.customers import OCCURRENCE, BucketInput, bucket_inputs, unique_keys
from churn.campaign.listed import by_bucket, find_listed, row_keys
from churn.campaign.planning import Listing
from churn.campaign.ranking import quantile_ends, quantile_of, tie_breaks
from churn.campaign.scored_customers import ScoredCustomers
from churn.campaign.value import expected_months
from churn.data.reading.schema import ID
from churn.files import replacing
from churn.hashing import KEY, Keys
from churn.scoring.risks import REASONS

_ROW_GROUP = 2**18
_ACTIONS = ("none", "suppressed", "left", "target", "control")
_WORDS = pa.dictionary(pa.int32(), pa.string())
_SCORES = pa.schema(
    {
        "customer_id": pa.string(),
        "churn_probability": pa.float64(),
        "decile": pa.int32(),
        "expected_profit": pa.float64(),
        **dict.fromkeys(("action", "suppressed_reason", *REASONS, "model_version"), _WORDS),
        "value": pa.float64(),
        "expected_months": pa.float64(),
        "offer": _WORDS,
        "save_rate": pa.float64(),
    }
)


class _Part(NamedTuple):
    source: BucketInput
    listed: pa.Table
    """The bucket's rows of the list, in key order."""


def write_scores(
    scored: ScoredCustomers,
    listing: Listing,
    suppressed: Mapping[str, Keys],
    model_version: str,
    path: UPath,
    pmap: ParallelMap,
) -> None:
    """One Parquet file. Listed customers keep the list's figures, even if they have since left."""
    figures = ["churn_probability", "expected_profit", "value", "offer", "save_rate"]
    listed = listing.table.select([KEY, OCCURRENCE, "action", *figures])
    listed = listed.filter(pc.is_in(listed["action"], pa.array(["target", "control"])))
    sources = bucket_inputs(scored, listing.plan.terms, listing.plan.lifetime_months, suppressed)
    parts = list(map(_Part, sources, by_bucket(scored, listed)))
    to_table = partial(_scores, quantile_ends(in_waves(pmap, _risks, parts), 10), model_version)
    with (
        replacing(path) as draft,
        # Without Arrow's own schema, dictionaries are read back as plain strings.
        pq.ParquetWriter(
            draft,
            _SCORES,
            store_schema=False,
            use_dictionary=[field.name for field in _SCORES if field.type in (_WORDS, pa.int32())],
            write_statistics=["churn_probability", "decile"],
        ) as writer,
        ThreadPoolExecutor(1) as background,
    ):
        writes: deque[Future[None]] = deque()
        for table in in_waves(pmap, to_table, parts):
            writes.append(background.submit(writer.write_table, table, _ROW_GROUP))
            if len(writes) > WAVE:  # One wave is written while the next is scored.
                writes.popleft().result()
        for write in writes:
            write.result()


def _overlaid(values: NDArray[Any], rows: NDArray[np.intp], listed: Any) -> NDArray[Any]:
    values = values.copy()
    values[rows] = listed
    return values


def _risks(part: _Part) -> pa.Table:
    """What the deciles go by, for those who are still there."""
    risks = part.source.scored.risks(part.source.bucket)
    keys = row_keys(risks)
    rows, listed = find_listed(part.listed, keys)
    risk = _overlaid(risks["churn_probability"].to_numpy(), rows, listed["churn_probability"])
    table = pa.table({"score": risk, "tie": tie_breaks(keys)})
    return table.filter(~_overlaid(risks["gone"].to_numpy(), rows, False))


def _scores(decile_ends: list[tuple[float, float]], model_version: str, part: _Part) -> pa.Table:
    source, customers = part.source, part.source.customers()
    keys = unique_keys(customers.keys, customers.occurrence)
    rows, listed = find_listed(part.listed, keys)
    risk = _overlaid(customers.risk, rows, listed["churn_probability"])
    decile = quantile_of(risk, tie_breaks(keys), decile_ends)
    action = np.where(customers.gone, _ACTIONS.index("left"), customers.suppression >= 0)
    action[rows] = pc.index_in(listed["action"], pa.array(_ACTIONS))
    gone, names = _overlaid(customers.gone, rows, False), [o.name for o in source.terms.all_offers]
    offer = _overlaid(customers.offer, rows, pc.index_in(listed["offer"], pa.array(names)))
    offer[gone] = -1
    rate = chosen(customers.prospects.save_rate, customers.offer)
    columns = [
        source.scored.columns(source.bucket, [ID])[ID],
        risk,
        pa.array(decile, mask=gone),
        _overlaid(customers.expected_profit, rows, listed["expected_profit"]),
        _words(action, _ACTIONS),
        _words(_overlaid(customers.suppression, rows, -1), source.reasons),
        *(customers.table[name] for name in REASONS),
        _words(np.zeros(len(keys), np.int32), [model_version]),
        _overlaid(customers.value, rows, listed["value"]),
        expected_months(source.scored, customers.table, source.terms),
        _words(offer, names),
        pa.array(_overlaid(rate, rows, listed["save_rate"]), mask=offer < 0),
    ]
    return pa.table(columns, names=_SCORES.names).cast(_SCORES)


def _words(codes: NDArray[Any], words: Sequence[str]) -> pa.Array:
    return pa.DictionaryArray.from_arrays(codes.astype(np.int32), list(words), mask=codes < 0)
