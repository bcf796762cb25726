"""What erasure and retention leave behind, by which everything else knows of them."""

from upath import UPath

from churn.data.reading.erased import ERASED_FILE, NOBODY, Erased
from churn.errors import UsageError
from churn.files import load_if_there, read_if_there, save, write_text
from churn.months import Month
from churn.record import digest_of
from churn.store.workspace import Workspace


def erased_in(workspace: Workspace) -> Erased:
    return load_if_there(workspace.state / ERASED_FILE, Erased) or NOBODY


def save_erased(workspace: Workspace, erased: Erased) -> None:
    save(workspace.state / ERASED_FILE, erased)


def oldest_kept(workspace: Workspace) -> Month:
    """The months before it have been pruned, and are sealed for good. Empty if none has."""
    return (read_if_there(workspace.state / "oldest_kept") or b"").decode()


def require_kept(workspace: Workspace, month: Month) -> None:
    if month < (first := oldest_kept(workspace)):
        raise UsageError(
            f"That needs customers' rows of {month}, and retention.months has pruned those from "
            f"before {first}. The reports and measured results remain."
        )


def save_oldest_kept(workspace: Workspace, month: Month) -> None:
    write_text(workspace.state / "oldest_kept", month)


def pruned_for(workspace: Workspace) -> str:
    """The cause of the last pruning that was finished."""
    return (read_if_there(workspace.state / "pruned") or b"").decode()


def save_pruned_for(workspace: Workspace, cause: str) -> None:
    write_text(workspace.state / "pruned", cause)


def revision(workspace: Workspace) -> list[str]:
    """For the keys of caches. It is empty at first, and changes when inputs lose rows."""
    stored = read_if_there(workspace.state / "revision")
    return [stored.decode()] if stored else []


def new_revision(workspace: Workspace) -> None:
    write_text(workspace.state / "revision", digest_of(revision(workspace)))


def former_digest(workspace: Workspace, name: str, digest: str) -> str:
    """What the file or month of that name went by before rows were taken out of it.

    So all that was recorded about it still holds, and its original is known if it is sent again.
    """
    former = read_if_there(_alias(workspace, name, digest))
    return former.decode() if former else digest


def keep_former_digest(workspace: Workspace, name: str, digest: str, former: str) -> None:
    if digest != former:
        write_text(_alias(workspace, name, digest), former)


def _alias(workspace: Workspace, name: str, digest: str) -> UPath:
    return workspace.state / "former" / digest_of(name, digest)
