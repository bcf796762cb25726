"""Scored customers held in memory, and terms to plan on."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from churn.buckets import on_threads, split
from churn.campaign.effect import blend
from churn.campaign.planning import choose
from churn.campaign.records import Terms
from churn.data.reading.schema import ID
from churn.hashing import KEY, keys_of
from churn.scoring.risks import REASONS
from churn.settings import Campaign


@dataclass(frozen=True)
class InMemory:
    table: pa.Table
    buckets: list
    carry: tuple = ()
    month: str = "2026-01"
    account: str | None = None
    survival = None

    def _rows(self, bucket):
        keys = self.table[KEY].to_numpy()
        first = np.searchsorted(keys, np.uint64(bucket.first))
        return self.table[first : np.searchsorted(keys, np.uint64(bucket.last), side="right")]

    def risks(self, bucket):
        return self._rows(bucket).select([KEY, "churn_probability", "gone", *REASONS])

    def columns(self, bucket, names):
        return self._rows(bucket).select([KEY, *names])

    def details(self, bucket, rows):
        return self._rows(bucket).select(["why_1", *self.carry]).take(rows)


def ids_for(count):
    return [f"c{number}" for number in range(count)]


def keys_for(ids):
    return np.sort(keys_of(pa.array(ids, pa.string())))


def scored_of(
    risk, *, ids=None, keys=None, gone=None, buckets=3, carry=(), month="2026-01", **more
):
    count = len(risk)
    ids = pa.array(ids_for(count) if ids is None else ids, pa.string())
    nothing = pa.nulls(count, pa.string()).dictionary_encode()
    table = pa.table(
        {
            KEY: keys_of(ids) if keys is None else keys,
            ID: ids,
            "churn_probability": np.array(risk, float),
            "gone": np.zeros(count, bool) if gone is None else np.array(gone),
            "reason_1": pa.repeat("plan", count).dictionary_encode(),
            "reason_2": nothing,
            "reason_3": nothing,
            "why_1": pa.repeat("plan: Basic", count),
            **more,
        }
    )
    account = "account" if "account" in more else None
    return InMemory(table.sort_by(KEY).combine_chunks(), split(buckets), carry, month, account)


def terms_of(**given):
    campaign = Campaign(**{k: v for k, v in given.items() if k in Campaign.model_fields})
    others = {k: v for k, v in given.items() if k not in Campaign.model_fields}
    rate, weight = blend(campaign, given.get("evidence"))
    return Terms(settings=campaign, save_rate=rate, evidence_weight=weight, **others)


def listing_of(scored, suppressed=None, trusted=True, **given):
    return choose(scored, terms_of(**given), suppressed or {}, trusted, on_threads)
