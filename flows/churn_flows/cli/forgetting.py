"""The command that erases customers."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from churn_flows.cli.shared import Options, Shown, command, existing

if TYPE_CHECKING:
    from churn.services.forgetting import Erasure

_SHOWN = 10


@command
def forget(
    options: Options,
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...")] = None,
    file: Annotated[Path | None, typer.Option("--file", metavar="FILE", help="Of ids.")] = None,
    column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The id's or the account's, if both fit.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show where they are held.")
    ] = False,
) -> Shown:
    """Erase customers from all that the workspace holds, for good."""
    from upath import UPath

    from churn.services import forgetting
    from churn_tasks.pages import refresh
    from churn_tasks.published_table import connector
    from churn_tasks.step import explaining_outages

    workspace, given = options.open(), existing(file)
    request = forgetting.Request(ids or (), UPath(given) if given else None, column)
    with explaining_outages():
        done = forgetting.forget(
            workspace, request, dry_run, connector(workspace), lambda: refresh(workspace)
        )
    if not (done.complete or dry_run):
        raise forgetting.PartlyErased(f"The erasure is NOT COMPLETE.\n{_text(done)}", done)
    return done, _text(done)


def _text(done: "Erasure") -> str:
    from churn.formats import plural

    changed = [each for each in done.places if each.rows and not each.obstacle]
    stuck = [each for each in done.places if each.obstacle]
    who, where = plural(done.customers, "customer"), plural(len(changed), "place")
    lines = [f"Would erase {who} from {where}" if done.dry_run else f"Erased {who} from {where}"]
    lines[0] += ":" if changed else "."
    if not done.places:
        lines = [f"The workspace holds no rows of {who if done.customers else 'theirs'}."]
    lines += [f"{plural(each.rows, 'row'):>12}  {each.name}" for each in changed]
    if stuck:
        lines.append("These hold them still, or may:")
        lines += [f"  {each.name}, as {each.obstacle}." for each in stuck]
        lines.append(
            "Edit or delete each, or save it as CSV in its place. Then run this command again."
        )
    notes = {
        "The same people's other rows go too": done.with_them,
        "NOT FOUND, so not erased": done.not_found,
        "Kept, as their ids are spelt otherwise. If they are the same people, erase them too": (
            done.similar
        ),
        "Not the product's files, so left as they are": done.not_ours,
    }
    lines += [f"{words}: {_some(names)}." for words, names in notes.items() if names]
    if done.stored_as:
        lines.append(
            f"The receipt is {done.stored_as}. Backups, the source of the extracts and lists that "
            "were handed out are out of reach."
        )
    return "\n".join(lines)


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _SHOWN:,} more (see --json)" if len(names) > _SHOWN else ""
    return ", ".join(names[:_SHOWN]) + more
