"""An extract beside the good ones before it: what would mislead, and what is ordinary life."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from churn.arrays import Mask
from churn.data.contract import completeness, leavers
from churn.data.contract.columns import commonest_share
from churn.data.contract.future_labels import future_label
from churn.data.contract.mixed_units import mixed_units
from churn.data.contract.notes import notes_on_file, notes_on_flags, notes_on_size
from churn.data.contract.pairs import Link, Pairs, flags_of, link, pair
from churn.data.contract.recoding import compare_categories, compare_codes, new_categories
from churn.data.contract.records import Changes
from churn.data.contract.respelling import respelt_ids
from churn.data.contract.swaps import swapped
from churn.data.contract.units import compare_numbers
from churn.data.outcomes.sources import source_of
from churn.data.reading.extract import Extract, Profile
from churn.data.reading.names import SO_FAR, suggests
from churn.data.reading.schema import Schema
from churn.errors import Finding
from churn.months import Month, ordinal
from churn.settings import Outcome

_MOST_LEAVERS = 0.35
"""With no history, a greater share in one month is taken for a broken export."""
_MISSING_UNFLAGGED, _MISSING, _RETURNING = 0.05, 0.15, 0.12
"""What counts as usual with no history: customers missing under `flag` and under the other
sources, and the share of the missing who are back a month later."""


@dataclass(frozen=True)
class AcceptedExtract:
    month: Month
    extract: Extract
    changes: Changes


def compare_months(
    extract: Extract,
    month: Month,
    earlier: Sequence[AcceptedExtract],
    schema: Schema,
    outcome: Outcome,
) -> Changes:
    """Compares with the good months before, oldest first, on a bounded sample of customers."""
    profile = extract.profile
    notes = tuple(notes_on_file(profile, schema))
    if not earlier:
        share = _label_share(profile, schema) if source_of(outcome).labels_later else None
        return Changes(notes=notes, leaver_rate=share)
    last = earlier[-1]
    columns = [name for name in schema.types if _comparable(name, schema, profile, last)]
    pairs = pair(last.extract, extract, columns)
    flagged = source_of(outcome).flags_leavers
    remaining = ~flags_of(pairs.before)[0] if flagged else np.ones(len(pairs.before), bool)
    respelt = respelt_ids(last.extract, extract, schema.id) if schema.id else None
    ids = (
        Link()
        if respelt
        else link(pairs, remaining, schema, profile.rows, last.changes.resemblance)
    )
    missing = _missing(pairs, remaining, month, earlier, outcome) if ids.linked else Changes()
    back = (
        _returns(extract, earlier)
        if ids.linked and source_of(outcome).leavers_drop_out
        else Changes()
    )
    asks = flagged and not _times_accepted("label_about_future", earlier)
    rate, wave = _leavers(extract, month, earlier, schema, outcome, pairs, ids.linked)
    # One value for everyone, such as the day of the export, does not make a file new.
    flat = {name for name in columns if commonest_share(pairs.now[name]) == 1}
    stamps = {name for name in flat if commonest_share(pairs.before[name]) == 1}
    # Under `absence` a wave of leavers says the same as a cut.
    gaps = () if wave and source_of(outcome).leavers_drop_out else missing.findings
    whole = (
        _sent_again(profile, earlier, set(schema.features) - stamps, schema, outcome),
        _too_few_rows(profile, last) or next(iter(gaps), None),
        respelt or _ids_changed(ids, last, schema, outcome),
        future_label(pairs, ids.linked, profile, schema, last.month) if asks else None,
        wave,
        *(_flattened(name, pairs) for name in columns if name in flat - stamps),
    )
    by_column = list(_column_changes(columns, pairs, ids.linked, month, earlier, schema))
    return Changes(
        findings=(*filter(None, whole), *(one for each in by_column for one in each.findings)),
        notes=(
            *notes_on_size(profile, last.extract.profile, last.month),
            *(notes_on_flags(pairs, last.month) if flagged and ids.linked else ()),
            *(note for each in by_column for note in each.notes),
            *notes,
        ),
        conversions=tuple(one for each in by_column for one in each.conversions),
        linked=ids.linked,
        leaver_rate=rate,
        resemblance=ids.resemblance,
        missing_rate=missing.missing_rate,
        return_rate=back.return_rate,
        incomplete=back.incomplete,
    )


def _times_accepted(check: str, earlier: Sequence[AcceptedExtract]) -> int:
    return sum(finding.check == check for each in earlier for finding in each.changes.findings)


def _missing(
    pairs: Pairs,
    remaining: Mask,
    month: Month,
    earlier: Sequence[AcceptedExtract],
    outcome: Outcome,
) -> Changes:
    """Whether the customers who are missing look like a cut file, by their places or number."""
    last, flagged = earlier[-1], source_of(outcome).flags_leavers
    # An export that is sorted by activity loses its last lines every month.
    cut = (
        completeness.cut_off(pairs, last.month)
        if _times_accepted("file_cut", earlier) < 2
        else None
    )
    found = completeness.vanished(pairs, remaining)
    if source_of(outcome).leavers_drop_out or not found:
        return Changes(findings=(cut,) if cut else ())
    months = ordinal(month) - ordinal(last.month)
    history = [each.changes.missing_rate for each in earlier]
    usual = completeness.usual_rate(history, _MISSING_UNFLAGGED if flagged else _MISSING)
    staying = (1 - max(usual, history[-1] or 0)) ** months
    # The leavers of a month with no labelled extract drop out without ever showing a flag.
    unseen = months - bool(last.extract.profile.labels) if flagged else 0
    leaving = completeness.usual_rate([each.changes.leaver_rate for each in earlier], _MISSING)
    expected = 1 - staying * (1 - leaving) ** unseen
    finding = cut or completeness.too_many_missing(found, expected, last.month)
    rate = found.share if months == 1 and not unseen else None
    return Changes(findings=(finding,) if finding else (), missing_rate=rate)


def _returns(extract: Extract, earlier: Sequence[AcceptedExtract]) -> Changes:
    """Whether the leavers of the month before were only left out of its extract."""
    last = earlier[-1]
    if len(earlier) < 2 or not last.changes.linked:
        return Changes()
    back = completeness.returned(earlier[-2].extract, last.extract, extract)
    if not back:
        return Changes()
    usual = completeness.usual_rate([each.changes.return_rate for each in earlier], _RETURNING)
    incomplete = completeness.far_beyond(back, usual, margin=0.1)
    return Changes(return_rate=back.share, incomplete=last.month if incomplete else None)


def _comparable(name: str, schema: Schema, profile: Profile, last: AcceptedExtract) -> bool:
    found = (each.columns.get(name) for each in (profile, last.extract.profile))
    return schema.types[name] != "text" and all(each and each.filled for each in found)


def _label_share(profile: Profile, schema: Schema) -> float | None:
    found = leavers.labelled(profile, schema)
    return found.share if found else None


def _too_few_rows(profile: Profile, last: AcceptedExtract) -> Finding | None:
    before = last.extract.profile.rows
    if profile.rows * 3 >= before:
        return None
    return Finding(
        check="too_few_rows",
        expected=f"at least a third of the {before:,} customers of {last.month}",
        found=f"{profile.rows:,}",
        remedy="Check that the export is complete.",
        acceptable=True,
    )


def _sent_again(
    profile: Profile,
    earlier: Sequence[AcceptedExtract],
    telling: set[str],
    schema: Schema,
    outcome: Outcome,
) -> Finding | None:
    def contents(of: Profile) -> tuple[object, ...]:
        features = {name: each.digest for name, each in of.columns.items() if name in telling}
        labels = of.label_digest if source_of(outcome).flags_leavers else None
        return of.rows, of.id_digest if schema.id else None, features, labels

    same = [each.month for each in earlier if contents(each.extract.profile) == contents(profile)]
    if not same:
        return None
    return Finding(
        check="sent_again",
        expected="a new month's data",
        found=f"the same customers with the same values as in {same[-1]}",
        remedy=f"Export this month's extract. To correct {same[-1]}, pass --month {same[-1]}.",
        acceptable=True,
    )


def _flattened(column: str, pairs: Pairs) -> Finding | None:
    """A join that failed leaves a column of zeros as often as an empty one."""
    varied = commonest_share(pairs.before[column]) < 0.6 and len(pairs.before[column].unique()) > 2
    filled = min(len(each) - each[column].null_count for each in (pairs.before, pairs.now))
    if not varied or filled < 100 or suggests(column, SO_FAR):
        return None
    return Finding(
        check="column_flat",
        column=column,
        expected="values that differ between customers, as in the extract before",
        found="the same one for all",
        remedy=f"Mend it in the export, or add '{column}' to columns.ignore.",
        acceptable=True,
    )


def _ids_changed(
    ids: Link, last: AcceptedExtract, schema: Schema, outcome: Outcome
) -> Finding | None:
    if (
        ids.linked
        or not schema.id
        or not (last.changes.linked or source_of(outcome).leavers_drop_out)
    ):
        return None
    reassigned = ids.resemblance is not None
    return Finding(
        check="ids_changed",
        column=schema.id,
        expected=f"the customers of {last.month} to keep their ids",
        found="those ids on other customers' rows" if reassigned else f"{ids.carried:.0%} of them",
        remedy="Export the ids as before, with any leading zeros: outcomes follow them.",
        acceptable=True,
    )


def _leavers(
    extract: Extract,
    month: Month,
    earlier: Sequence[AcceptedExtract],
    schema: Schema,
    outcome: Outcome,
    pairs: Pairs,
    linked: bool,
) -> tuple[float | None, Finding | None]:
    """This extract's rate of leaving, and the finding if it is not believable."""
    shares = {each.month: _label_share(each.extract.profile, schema) for each in earlier}
    rates = {each.month: each.changes.leaver_rate for each in earlier if each.changes.linked}
    with_labels = [each for each in earlier if each.extract.profile.labels]
    found, most, label = None, 1.0, schema.label
    if source_of(outcome).leavers_drop_out and linked:
        months = ordinal(month) - ordinal(earlier[-1].month)
        found, label = leavers.gone_missing(pairs, months), None
        most = _MOST_LEAVERS + 0.04 * (months - 1)
    elif source_of(outcome).flags_leavers and linked and with_labels:
        since = with_labels[-1]
        pairs = pairs if since is earlier[-1] else pair(since.extract, extract, [])
        months = ordinal(month) - ordinal(since.month)
        found = leavers.newly_flagged(pairs, months)
        most = max(_MOST_LEAVERS, leavers.scale_odds(shares[since.month] or 0, 3))
        most += 0.04 * (months - 1)
    elif source_of(outcome).has_label and not (linked and source_of(outcome).flags_leavers):
        found, rates = leavers.labelled(extract.profile, schema), shares
    if not found:
        return None, None
    history = {when: rate for when, rate in rates.items() if rate is not None}
    return found.rate, leavers.implausible(found, month, history, most, label)


def _column_changes(
    columns: Sequence[str],
    pairs: Pairs,
    linked: bool,
    month: Month,
    earlier: Sequence[AcceptedExtract],
    schema: Schema,
) -> Iterator[Changes]:
    before, now = pairs.same_customers() if linked else (pairs.before, pairs.now)
    months = ordinal(month) - ordinal(earlier[-1].month)
    recoded = [
        finding.column
        for each in earlier
        for finding in each.changes.findings
        if finding.check == "categories_recoded"
    ]
    numbers = [column for column in columns if schema.types[column] == "number"]
    if linked and (swaps := tuple(swapped(numbers, before, now))):
        # Their new sizes would read as changes of unit, which accepting would convert.
        yield Changes(findings=swaps)
        return
    for column in columns:
        # Codes that were accepted as new twice change by nature, as a campaign's name does.
        steady = recoded.count(column) < 2
        if schema.types[column] == "number":
            codes = compare_codes(column, before, now) if linked and steady else Changes()
            change = (
                codes if codes.findings else compare_numbers(column, before, now, months, linked)
            )
            # Without linked ids, a new unit for everyone can look like one for some.
            mixed = mixed_units(column, pairs, linked) if linked or not change.conversions else None
            yield Changes(findings=(mixed,)) if mixed else change
        elif schema.types[column] == "category" and column in schema.features:
            change = compare_categories(column, before, now, linked) if steady else Changes()
            note = None if change.findings else new_categories(column, pairs.before, pairs.now)
            yield Changes(notes=(note,)) if note else change
