"""Columns that are still in a file under another name, recognised by their values."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from churn.buckets import on_threads, sample
from churn.data.contract.columns import categories_of, common_codes, numbers_of, standard_ranks
from churn.data.contract.leavers import labelled, scale_odds
from churn.data.contract.pairs import SAMPLE, flags_of
from churn.data.reading.cells import as_text, single_chunk
from churn.data.reading.extract import Extract
from churn.data.reading.names import ABOUT_LEAVING, suggests
from churn.data.reading.rows import infer_and_type
from churn.data.reading.schema import ID, LABEL, LEFT, LINE, Schema
from churn.data.reading.sources import Source
from churn.errors import Finding
from churn.hashing import KEY, Keys, locate
from churn.ids import id_keys
from churn.spelling import name_key

Renames = Mapping[str, str]
"""Each later name of a column, with the name that it has in the settings."""

_FEWEST = 20
_MARGIN = 0.1
"""How far the best match's score must exceed every other's."""
_NO_ROLES: dict[str, object] = {
    "id": None,
    "label": None,
    "month": None,
    "features": (),
    "renamed": {},
}


def rename_findings(renames: Renames) -> Iterator[Finding]:
    for later, name in renames.items():
        yield Finding(
            check="column_renamed",
            column=name,
            expected="it to be in the file",
            found=f"values like its own under '{later}'",
            remedy=f"Once accepted, '{later}' is read as '{name}' from now on. If it is another "
            "column, list it under [columns.kinds] in churn.toml.",
            acceptable=True,
        )


def renamed_id(file: Source, before: Extract, schema: Schema) -> Renames:
    """The unknown column that holds the most of the earlier ids, if that is a fifth of them."""
    keys = id_keys(before.read([ID], sample(SAMPLE, before.profile.rows))[ID])
    keys.sort()
    known = {name_key(name) for name in (*schema.types, *schema.unused, LINE)}
    seen: dict[str, set[int]] = {}
    for block in file.scan(partial(_ids_among, keys, known), on_threads):
        for name, places in block.result.items():
            seen.setdefault(name, set()).update(places)
    shares = {(name, schema.id or ""): len(each) / len(keys) for name, each in seen.items()}
    return _clear_matches({match: share for match, share in shares.items() if share >= 0.2})


def _ids_among(keys: Keys, known: set[str], _: str, raw: pa.Table) -> dict[str, set[int]]:
    return {
        name: set(np.unique(locate(id_keys(as_text(single_chunk(raw[name]))), keys)).tolist())
        - {-1}
        for name in raw.column_names
        if name_key(name) not in known
    }


def renamed_columns(
    gone: Sequence[str], new: Sequence[str], before: Extract, now: Extract, schema: Schema
) -> Renames:
    """`now` holds the `new` columns as text."""
    old, texts, places = _samples(before, gone, now, new, schema)
    scores = {}
    for name in gone:
        alone = schema.model_copy(update={"types": {name: schema.types[name]}, **_NO_ROLES})
        for later in new:
            typed = infer_and_type(pa.table({name: texts[later], LINE: texts[LINE]}), alone)
            junk = any(each.too_much_junk for each in typed.parse_stats.values())
            if not junk and (score := _similarity(old[name], typed.table[name], places)):
                scores[later, name] = score
    return _clear_matches(scores)


def renamed_label(
    new: Sequence[str], before: Extract, now: Extract, schema: Schema, absent: bool = True
) -> tuple[Renames, tuple[Finding, ...]]:
    """The label under its new name, or else a finding for each column that may hide it.

    A label that is not `absent` is still in the file, but blank.
    """
    label, usual = schema.label or "", labelled(before.profile, schema)
    old, texts, places = _samples(before, [LEFT], now, new, schema)
    still_there = places[flags_of(old)[0] & (places >= 0)]
    alone = schema.model_copy(update={**_NO_ROLES, "types": {}, "label": label})
    low, high = (scale_odds(usual.share if usual else 0, each) for each in (1 / 5, 5))
    same, suspects = [], []
    for later in new:
        cells = infer_and_type(pa.table({label: texts[later], LINE: texts[LINE]}), alone).table[
            LABEL
        ]
        codes, values, _ = categories_of(cells)
        if not 0 < len(values) < 10:
            # Such as the day of leaving, which is filled in for about as many as had left.
            suspects += [later] if values and low <= np.mean(codes >= 0) <= min(high, 0.9) else []
            continue
        # The values that are about as rare as leavers were, and that earlier leavers hold.
        leaver_values = {
            value
            for code, value in enumerate(values)
            if low <= np.mean(codes == code) <= high
            or low <= np.mean(codes[codes >= 0] == code) <= high
            if len(still_there) < _FEWEST or np.mean(codes[still_there] == code) > 0.2
        }
        named = suggests(later, ABOUT_LEAVING)
        familiar = set(values) <= {*before.profile.labels, *schema.churned}
        if familiar and (
            leaver_values <= set(schema.churned) if leaver_values and not named else named
        ):
            same.append(later)
        elif named or (leaver_values and (familiar or len(values) <= 2)):
            suspects.append(later)
    same = [later for later in same if suggests(later, ABOUT_LEAVING)] or same
    if len(same) == 1 and absent:
        return {same[0]: label}, ()
    return {}, tuple(_hidden_label(label, later) for later in same + suspects)


def _hidden_label(label: str, later: str) -> Finding:
    return Finding(
        check="label_gone",
        column=label,
        expected="it to be in the file, and filled in",
        found=f"a new column '{later}' that may say who has left",
        remedy=f"If it does, export it as '{label}' with the earlier values, or add "
        f'"{later}" = "{label}" under [columns.renamed] in churn.toml and check columns.churned. '
        "If not, list it under [columns.kinds].",
    )


def _samples(
    before: Extract, old: Sequence[str], now: Extract, new: Sequence[str], schema: Schema
) -> tuple[pa.Table, pa.Table, np.ndarray]:
    """The same keys of both, and where each row of the first is in the second, or -1."""
    bucket = sample(SAMPLE, max(before.profile.rows, now.profile.rows))
    first, second = before.read(old, bucket), now.read([LINE, *new], bucket)
    places = locate(first[KEY].to_numpy(), second[KEY].to_numpy())
    return first, second, places if schema.id else np.full(len(first), -1)


def _similarity(old: pa.ChunkedArray, new: pa.ChunkedArray, places: np.ndarray) -> float:
    """Above 0 if the same customers have the same values, or else the distribution is the same."""
    ordered = pa.types.is_floating(old.type) or pa.types.is_date(old.type)
    if ordered:
        first, second = numbers_of(old), numbers_of(new)
    else:
        codes = common_codes(categories_of(old), categories_of(new))[:2]
        first, second = (np.where(each < 0, np.nan, each) for each in codes)
    one, two = (np.sort(each[~np.isnan(each)]) for each in (first, second))
    if not len(one) or not len(two):
        return 0
    values = np.union1d(one, two)
    gaps = np.searchsorted(one, values, "right") / len(one)
    gaps -= np.searchsorted(two, values, "right") / len(two)
    # Kolmogorov and Smirnov's distance or, between categories, the total variation.
    distance = np.abs(gaps).max() if ordered else np.abs(np.diff(gaps, prepend=0)).sum() / 2
    filled_alike = abs(len(one) / len(first) - len(two) / len(second)) < 0.2
    alike = filled_alike and distance < 0.1 + 1 / np.sqrt(min(len(one), len(two)))
    rows = np.flatnonzero((places >= 0) & ~np.isnan(first) & ~np.isnan(second[places]))
    if len(rows) < _FEWEST:
        return float(1 - distance) if alike else 0
    was_then, is_now = first[rows], second[places[rows]]
    chance = np.mean(was_then == np.roll(is_now, 1))
    agreement = (np.mean(was_then == is_now) - chance) / (1 - chance) if chance < 1 else 1
    if ordered:
        ranks = (standard_ranks(pa.chunked_array([each])) for each in (was_then, is_now))
        correlation = float(np.mean(np.multiply(*ranks)))
        agreement = max(agreement, correlation if alike or correlation > 0.95 else 0)
    # Any two columns of yes and no may have the same distribution.
    found = agreement > 0.7 or (alike and len(values) > 2)
    return float(1 + agreement - distance) if found else 0


def _clear_matches(scores: Mapping[tuple[str, str], float]) -> Renames:
    """The (later, earlier) names that beat by `_MARGIN` every pair that shares a name with them."""
    return {
        later: name
        for (later, name), score in scores.items()
        if all(
            score > other + _MARGIN
            for match, other in scores.items()
            if (match[0] == later) != (match[1] == name)
        )
    }
