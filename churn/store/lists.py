"""Every list that was proposed, and who was contacted from those that went out."""

import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from churn.campaign.list_columns import with_offers
from churn.campaign.planning import Listing
from churn.campaign.records import Plan
from churn.files import load, move, save
from churn.hashing import KEY
from churn.months import Month
from churn.parquet import load_table, save_table
from churn.record import digest_of
from churn.store.digests import content_digest
from churn.store.layout import MONTH, named
from churn.store.log import Experiment, Sent
from churn.store.workspace import Workspace


def save_list(workspace: Workspace, month: Month, listing: Listing) -> str:
    """Gives its id. All are kept: one that went out may be replaced before it is recorded."""
    folder, list_id = _folder(workspace, month), f"{month}-{listing.digest}"
    save_table(folder / f"{list_id}.parquet", listing.table)
    if listing.unlisted is not None:
        save_table(folder / f"{list_id}.unlisted.parquet", listing.unlisted)
    save(folder / f"{list_id}.json", listing.plan)
    return list_id


def load_list(workspace: Workspace, month: Month, list_id: str) -> Listing:
    folder = _folder(workspace, month)
    plan = load(folder / f"{list_id}.json", Plan)
    table, terms = load_table(folder / f"{list_id}.parquet"), plan.terms
    return Listing(plan, with_offers(table, terms.settings, terms.save_rate.estimate))


def load_drawn(workspace: Workspace, entry: Sent | Experiment) -> pa.Table:
    """All whose arm in that campaign was drawn at random. The action of the unlisted is `none`."""
    table = load_table(workspace.sent(entry.month) / entry.record)
    table = with_offers(table, entry.terms.settings)
    extra = pc.equal(table["action"], "extra")
    parts = [table.filter(pc.invert(extra))]
    if isinstance(entry, Sent):
        path = _folder(workspace, entry.month) / f"{entry.proposal}.unlisted.parquet"
        if path.exists():
            unlisted = load_table(path)
            contacted = pc.is_in(unlisted[KEY], table[KEY].filter(extra).combine_chunks())
            parts.append(unlisted.append_column("contacted", contacted))
    return pa.concat_tables(parts, promote_options="default")


def list_ids(workspace: Workspace, month: Month) -> list[str]:
    return [path.stem for path in named(_folder(workspace, month), MONTH + r"-[0-9a-f]+\.json")]


def save_contacts(workspace: Workspace, month: Month, table: pa.Table) -> str:
    """Gives the file's name, which is a digest of its contents."""
    draft = workspace.drafts / "sent.parquet"
    save_table(draft, table)
    name = f"{digest_of(content_digest(workspace, draft))}.parquet"
    move(draft, workspace.sent(month) / name)
    return name


def _folder(workspace: Workspace, month: Month) -> UPath:
    return workspace.state / "lists" / month
