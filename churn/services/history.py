"""The extracts that stand as a month's history, and the timeline that they make."""

from collections.abc import Sequence
from dataclasses import dataclass

from churn.data.contract.changes import AcceptedExtract
from churn.data.contract.records import Changes
from churn.data.outcomes.timeline import Timeline
from churn.data.reading.extract import Extract
from churn.data.reading.schema import Schema
from churn.errors import Refusal
from churn.months import Month
from churn.record import digest_of
from churn.services.acceptance import standing_faults, suspect_outcomes
from churn.store import log
from churn.store.cancellations import cancellations
from churn.store.catalog import Catalog
from churn.store.intake import Acceptance, intake_months, intake_of


def deleted(catalog: Catalog, before: Month) -> dict[Month, Acceptance]:
    """What was accepted for the earlier months whose files have since gone."""
    workspace = catalog.workspace
    gone = [m for m in intake_months(workspace) if m < before and m not in catalog.files]
    return {month: passed for month in gone if (passed := intake_of(workspace, month).passed)}


def features_digest(extract: Extract, schema: Schema) -> str:
    """Of the ids and features, however the file was ordered, spelt or saved."""
    profile = extract.profile
    columns = [profile.columns[name].digest for name in schema.features]
    return digest_of(profile.id_digest if schema.id else profile.rows, columns)


def content_of(extract: Extract, schema: Schema) -> str:
    return digest_of(features_digest(extract, schema), extract.profile.label_digest)


def context_of(catalog: Catalog, earlier: Sequence[AcceptedExtract]) -> str:
    return _context(catalog, [content_of(each.extract, catalog.schema) for each in earlier[-1:]])


def _context(catalog: Catalog, before: list[str]) -> str:
    return digest_of(before, catalog.workspace.settings.outcome)


def attempt_of(catalog: Catalog, month: Month, earlier: Sequence[AcceptedExtract]) -> str:
    """All that checking a month's extract depends on."""
    suite = catalog.workspace.suite("extract")
    return digest_of(
        [catalog.digest(path) for path in catalog.files[month]],
        catalog.schema,
        context_of(catalog, earlier),
        suite.read_text(encoding="utf-8") if suite.exists() else None,
        *standing_faults(catalog, month),
    )


@dataclass(frozen=True)
class Review:
    good: AcceptedExtract | None
    """What stands for the month in later months' history."""
    refusal: str | None = None
    settled: bool = True
    """False while the extract is yet to be checked. It is then taken to be good."""
    as_checked: bool = False
    """Whether it holds what was last accepted for the month."""


def review(catalog: Catalog, month: Month, earlier: Sequence[AcceptedExtract]) -> Review:
    """Where a month's extract stands, from what is recorded. It checks nothing."""
    workspace, schema = catalog.workspace, catalog.schema
    intake = intake_of(workspace, month)
    passed = intake.passed
    if intake.refused and intake.refused.cause == attempt_of(catalog, month, earlier):
        return Review(last_good(catalog, month, passed), intake.refused.reason)
    try:
        extract = catalog.extract(month)
    except Refusal as refusal:
        return Review(last_good(catalog, month, passed), str(refusal), settled=False)
    if passed is None:
        guess = Changes(linked=bool(schema.id and earlier))
        return Review(AcceptedExtract(month, extract, guess), settled=False)
    contexts = [context_of(catalog, earlier)]
    if not earlier:  # What was found beside a month that has since been deleted still holds.
        contexts += [_context(catalog, [e.content]) for e in deleted(catalog, month).values()]
    same = content_of(extract, schema) == passed.content
    settled = same and digest_of(schema) == passed.schema_digest and passed.context in contexts
    settled = settled and not standing_faults(catalog, month)
    return Review(AcceptedExtract(month, extract, passed.changes), settled=settled, as_checked=same)


def last_good(catalog: Catalog, month: Month, passed: Acceptance | None) -> AcceptedExtract | None:
    """A refused correction leaves in force the extract that it was to replace."""
    if passed is None or passed.schema_digest != digest_of(catalog.schema):
        return None
    extract = passed.parsed.open(catalog.workspace)
    return AcceptedExtract(month, extract, passed.changes) if extract else None


def reviews(catalog: Catalog, through: Month) -> dict[Month, Review]:
    found: dict[Month, Review] = {}
    for month in [each for each in catalog.files if each <= through]:
        found[month] = review(catalog, month, accepted_extracts(found))
    return found


def accepted_extracts(reviewed: dict[Month, Review]) -> list[AcceptedExtract]:
    return [each.good for each in reviewed.values() if each.good]


def checked_extracts(catalog: Catalog, through: Month) -> list[AcceptedExtract]:
    """The good ones, with what was last accepted in place of a file that has changed since."""
    found = (
        each.good
        if each.as_checked
        else last_good(catalog, month, intake_of(catalog.workspace, month).passed)
        for month, each in reviews(catalog, through).items()
    )
    return [each for each in found if each]


def timeline_of(catalog: Catalog, month: Month, good: Sequence[AcceptedExtract]) -> Timeline:
    """What was known at the end of `month`. Nothing later gets past this function."""
    workspace = catalog.workspace
    known = [each for each in good if each.month <= month]
    sent = {each: entry for each, entry in log.campaigns(workspace).items() if each < month}
    cancelled = cancellations(catalog, {each.month: each.extract for each in known})
    cancelled = cancelled.through(month) if cancelled else None
    # Deleted months count, so that a workspace that has linked never goes back to snapshots.
    changes = {m: passed.changes for m, passed in deleted(catalog, month).items()}
    changes |= {each.month: each.changes for each in known}
    return Timeline(
        month=month,
        schema=catalog.schema,
        outcome=workspace.settings.outcome,
        extracts={each.month: each.extract for each in known},
        linked=frozenset(m for m, found in changes.items() if found.linked),
        conversions={e.month: e.changes.conversions for e in known if e.changes.conversions},
        cancellations=cancelled,
        suspect=tuple(
            each for each in suspect_outcomes(workspace, known, cancelled) if each.due <= month
        ),
        sent={each: workspace.sent(each) / entry.record for each, entry in sent.items()},
        bridged=catalog.bridged([each.month for each in known]),
    )
