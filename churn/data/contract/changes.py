"""Compares an extract with the accepted ones before it: findings refuse it, and notes do not."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from churn.arrays import Mask
from churn.buckets import ParallelMap, on_threads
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
from churn.data.outcomes.sources import OutcomeSource, source_of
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
    pmap: ParallelMap = on_threads,
) -> Changes:
    """Compares a bounded sample of customers with the `earlier` months, given oldest first."""
    profile, source = extract.profile, source_of(outcome)
    notes = tuple(notes_on_file(profile, schema))
    if not earlier:
        share = _label_share(profile, schema) if source.labels_later else None
        return Changes(notes=notes, leaver_rate=share)
    last = earlier[-1]
    columns = [name for name in schema.types if _comparable(name, schema, profile, last)]
    pairs = pair(last.extract, extract, columns)
    flagged = source.flags_leavers
    remaining = ~flags_of(pairs.before)[0] if flagged else np.ones(len(pairs.before), bool)
    months = ordinal(month) - ordinal(last.month)
    respelt = respelt_ids(last.extract, extract, schema.id, pmap) if schema.id else None
    ids = (
        Link()
        if respelt
        else link(pairs, remaining, schema, profile.rows, last.changes.resemblance)
    )
    missing = _missing(pairs, remaining, months, earlier, source) if ids.linked else Changes()
    back = _returns(extract, earlier) if ids.linked and source.leavers_drop_out else Changes()
    check_label = flagged and not _accepted("label_about_future", earlier)
    rate, leaver_finding = _leavers(extract, month, earlier, schema, source, pairs, ids.linked)
    # One value for everyone, such as the day of the export, does not make a file new.
    constant = {name for name in columns if commonest_share(pairs.now[name]) == 1}
    always_constant = {name for name in constant if commonest_share(pairs.before[name]) == 1}
    # Under `absence`, too many leavers and a cut file are the same finding: report it once.
    missing_findings = () if leaver_finding and source.leavers_drop_out else missing.findings
    of_file = (
        _sent_again(profile, earlier, set(schema.features) - always_constant, schema, source),
        _too_few_rows(profile, last) or next(iter(missing_findings), None),
        respelt or _ids_changed(ids, last, schema, source),
        future_label(pairs, ids.linked, profile, schema, last.month) if check_label else None,
        leaver_finding,
        *(_became_constant(name, pairs) for name in columns if name in constant - always_constant),
    )
    by_column = list(_column_changes(columns, pairs, ids.linked, months, earlier, schema))
    return Changes(
        findings=(*filter(None, of_file), *(one for each in by_column for one in each.findings)),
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


def _accepted(check: str, earlier: Sequence[AcceptedExtract]) -> Counter[str | None]:
    """How often that check's findings were accepted, by column."""
    findings = (finding for each in earlier for finding in each.changes.findings)
    return Counter(finding.column for finding in findings if finding.check == check)


def _missing(
    pairs: Pairs,
    remaining: Mask,
    months: int,
    earlier: Sequence[AcceptedExtract],
    source: OutcomeSource,
) -> Changes:
    """Whether the missing customers suggest a cut file, by their positions or their number."""
    last, flagged = earlier[-1], source.flags_leavers
    # An export that is sorted by activity loses its last lines every month.
    check_cut = _accepted("file_cut", earlier).total() < 2
    cut = completeness.cut_off(pairs, last.month) if check_cut else None
    found = leavers.Proportion.of(pairs.places[remaining] < 0, "are missing")
    if source.leavers_drop_out or not found:
        return Changes(findings=(cut,) if cut else ())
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
    compared: set[str],
    schema: Schema,
    source: OutcomeSource,
) -> Finding | None:
    def contents(of: Profile) -> tuple[object, ...]:
        features = {name: each.digest for name, each in of.columns.items() if name in compared}
        labels = of.label_digest if source.flags_leavers else None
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


def _became_constant(column: str, pairs: Pairs) -> Finding | None:
    """Finds a varied column that now has one value, as when a failed join fills it with zeros."""
    varied = commonest_share(pairs.before[column]) < 0.6 and len(pairs.before[column].unique()) > 2
    filled = min(len(each) - each[column].null_count for each in (pairs.before, pairs.now))
    if not varied or filled < 100 or suggests(column, SO_FAR):
        return None
    return Finding(
        check="column_flat",
        column=column,
        expected="values that differ between customers, as in the extract before",
        found="the same one for all",
        remedy=f"Correct it in the export, or add '{column}' to columns.ignore.",
        acceptable=True,
    )


def _ids_changed(
    ids: Link, last: AcceptedExtract, schema: Schema, source: OutcomeSource
) -> Finding | None:
    if ids.linked or not schema.id or not (last.changes.linked or source.leavers_drop_out):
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
    source: OutcomeSource,
    pairs: Pairs,
    linked: bool,
) -> tuple[float | None, Finding | None]:
    """This extract's rate of leaving, and the finding if it is not believable."""
    shares = {each.month: _label_share(each.extract.profile, schema) for each in earlier}
    rates = {each.month: each.changes.leaver_rate for each in earlier if each.changes.linked}
    with_labels = [each for each in earlier if each.extract.profile.labels]
    found, most, label = None, 1.0, schema.label
    if source.leavers_drop_out and linked:
        months = ordinal(month) - ordinal(earlier[-1].month)
        found, label = leavers.gone_missing(pairs, months), None
        most = _MOST_LEAVERS + 0.04 * (months - 1)
    elif source.flags_leavers and linked and with_labels:
        since = with_labels[-1]
        pairs = pairs if since is earlier[-1] else pair(since.extract, extract, [])
        months = ordinal(month) - ordinal(since.month)
        found = leavers.newly_flagged(pairs, months)
        most = max(_MOST_LEAVERS, leavers.scale_odds(shares[since.month] or 0, 3))
        most += 0.04 * (months - 1)
    elif source.has_label and not (linked and source.flags_leavers):
        found, rates = leavers.labelled(extract.profile, schema), shares
    if not found:
        return None, None
    history = {when: rate for when, rate in rates.items() if rate is not None}
    return found.rate, leavers.implausible(found, month, history, most, label)


def _column_changes(
    columns: Sequence[str],
    pairs: Pairs,
    linked: bool,
    months: int,
    earlier: Sequence[AcceptedExtract],
    schema: Schema,
) -> Iterator[Changes]:
    before, now = pairs.same_customers() if linked else (pairs.before, pairs.now)
    recoded = _accepted("categories_recoded", earlier)
    numbers = [column for column in columns if schema.types[column] == "number"]
    if linked and (swaps := tuple(swapped(numbers, before, now))):
        # Swapped columns would also look like changes of unit, and accepting would convert them.
        yield Changes(findings=swaps)
        return
    for column in columns:
        # After two accepted recodings a column is expected to change, as a campaign's name does.
        stable_codes = recoded[column] < 2
        if schema.types[column] == "number":
            codes = compare_codes(column, before, now) if linked and stable_codes else Changes()
            change = (
                codes if codes.findings else compare_numbers(column, before, now, months, linked)
            )
            # Without linked ids, a new unit for everyone can look like one for some.
            mixed = mixed_units(column, pairs, linked) if linked or not change.conversions else None
            yield Changes(findings=(mixed,)) if mixed else change
        elif schema.types[column] == "category" and column in schema.features:
            change = compare_categories(column, before, now, linked) if stable_codes else Changes()
            note = None if change.findings else new_categories(column, pairs.before, pairs.now)
            yield Changes(notes=(note,)) if note else change
