"""Recording that a list went out, which freezes it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from churn.campaign.sent import all_contacted, identify, record
from churn.campaign.sheets import as_typed
from churn.data.outcomes.timeline import Timeline
from churn.data.reading.limits import refusal
from churn.data.reading.lists import LIST_ID, read_contacts
from churn.data.reading.matching import CustomerIndex
from churn.data.reading.schema import ID, LINE
from churn.errors import Finding, Refusal, UsageError
from churn.formats import plural
from churn.hashing import KEY, Keys
from churn.months import Month
from churn.spelling import name_key
from churn.store import log
from churn.store.digests import content_digest
from churn.store.erasures import erased_in
from churn.store.lists import list_ids, load_list, save_contacts
from churn.store.published import LISTS, SCORES, altered, summary_of
from churn.store.scorings import Scoring
from churn.store.workspace import Workspace
from churn.summary import Summary

_FEW = 10
_ALIKE = 0.95


def record_sent(
    workspace: Workspace, month: Month, file: UPath | None, accept: bool = False
) -> log.Sent:
    """Recording a month again replaces who was contacted. The earlier record is kept."""
    summary, before = summary_of(workspace, month), log.sent_lists(workspace).get(month)
    if isinstance(log.campaigns(workspace).get(month), log.Experiment):
        raise UsageError(f"An experiment is recorded for {month}, and a month has one campaign.")
    timeline = Scoring.load(workspace, summary.scoring).timeline(workspace)
    if not timeline.schema.id:
        raise UsageError("A list can be recorded only if customers have an id. Set columns.id.")
    if not before and SCORES in altered(workspace, summary):
        raise UsageError(f"{month} is only partly published. Run `churn backfill` first.")
    name, file = (before or summary).proposal, file or _edited_list(workspace, summary)
    if file:
        name, table = _contacts_in(file, workspace, timeline, name, accept)
    else:
        table = all_contacted(load_list(workspace, month, name).table)
    stored = save_contacts(workspace, month, table)
    plan, contacted = load_list(workspace, month, name).plan, table["contacted"].to_numpy().sum()
    entry = log.Sent(month=month, proposal=name, record=stored, plan=plan, contacted=contacted)
    log.append(workspace, entry)
    return entry


def _edited_list(workspace: Workspace, summary: Summary) -> UPath | None:
    """Callers may have typed into the published list whom they reached."""
    paths = [workspace.reports(summary.month) / name for name in LISTS]
    edited = [
        p for p in paths if p.exists() and content_digest(workspace, p) != summary.files[p.name]
    ]
    if len(edited) > 1:
        raise UsageError(
            f"{' and '.join(LISTS)} were both edited. Name the one that says who was contacted: "
            f"`churn sent {summary.month} FILE`."
        )
    return next(iter(edited), None)


def _contacts_in(
    file: UPath, workspace: Workspace, timeline: Timeline, current: str, accept: bool
) -> tuple[str, pa.Table]:
    """Which of the month's lists the file is about, and that list with who was contacted."""
    month, given = timeline.month, read_contacts(file, timeline.schema, accept)
    given = given.filter(~erased_in(workspace).has_ids(as_typed(given[ID])))
    found = identify(given, CustomerIndex(timeline.extract, timeline.schema.account))
    names = list_ids(workspace, month)
    stated = (
        given[LIST_ID].drop_null().unique().to_pylist() if LIST_ID in given.column_names else []
    )
    if len(stated) > 1 or not {*stated} <= {*names}:
        said = f"the id of one list of {month}", " and ".join(f"'{each}'" for each in stated[:3])
        remedy = "Check the month and the workspace, and record one list."
        raise refusal("not_the_list", *said, remedy, column=LIST_ID, file=file.name)
    keys = found.pairs[KEY].to_numpy()
    name = stated[0] if stated else _likeliest(workspace, month, names, current, keys)
    listing = load_list(workspace, month, name)
    listed = listing.table
    table = record(listed, given, found, file.name)
    if not accept and not listing.plan.terms.uniform and "offer" in given.column_names:
        _check_offers(given.take(found.rows), keys, table, file)
    contacted, extras = table["contacted"].to_numpy().sum(), len(table) - len(listed)
    if not accept and extras > max(contacted / 4, _FEW):
        finding = Finding(
            check="not_the_list",
            expected=f"mostly customers from the list of {month}",
            found=f"{extras:,} of the {contacted:,} contacted on no such list",
            remedy="Check the file and the month.",
            acceptable=True,
        )
        raise Refusal(file.name, [finding])
    return name, table


def _check_offers(given: pa.Table, keys: Keys, sent: pa.Table, file: UPath) -> None:
    """Groups are compared as drawn, so another offer's effect would count for the listed one."""
    reached = sent.filter(pc.and_(pc.equal(sent["action"], "target"), sent["contacted"]))
    listed = reached["offer"].take(pc.index_in(keys, reached[KEY].combine_chunks()))
    pairs = zip(as_typed(given["offer"]).to_pylist(), listed.to_pylist(), strict=True)
    differs = [bool(one and other and name_key(one) != name_key(other)) for one, other in pairs]
    if any(differs):
        finding = Finding(
            check="other_offers",
            column="offer",
            expected="the offer that each target was listed with",
            found=f"another in {plural(sum(differs), 'row')}",
            remedy="Their outcomes would count for the listed offer. Check the file and its list.",
            lines=tuple(given[LINE].filter(pa.array(differs))[:5].to_pylist()),
            acceptable=True,
        )
        raise Refusal(file.name, [finding])


def _likeliest(
    workspace: Workspace, month: Month, names: list[str], current: str, keys: Keys
) -> str:
    """The current list, unless the file all but equals an earlier one, or has more of it."""

    def fit(name: str) -> tuple[float, int, int]:
        table = load_list(workspace, month, name).table
        targets = table.filter(pc.equal(table["action"], "target"))[KEY].to_numpy()
        shared = int(np.isin(targets, keys).sum())
        jaccard = shared / max(len(np.union1d(targets, keys)), 1)
        return jaccard if jaccard >= _ALIKE else 0, shared, -len(targets)

    fits = {name: fit(name) for name in names}
    best = max(names, key=fits.__getitem__)
    (alike, shared, _), (alike_now, shared_now, _) = fits[best], fits[current]
    return best if alike > alike_now or shared > shared_now + _FEW else current
