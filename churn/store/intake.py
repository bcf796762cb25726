"""What has been decided about each month's extract."""

from pydantic import Field

from churn.data.contract.records import Changes
from churn.data.reading.extract import Extract, stored
from churn.data.reading.schema import Schema
from churn.files import load_if_there, save
from churn.months import Month
from churn.record import Record
from churn.store.layout import JOINED, MONTH_RECORD, named
from churn.store.workspace import Workspace


class Parsed(Record):
    """Where a parsed extract is kept."""

    folder: str
    part: str
    joined: str = Field("", exclude_if=lambda name: not name)
    """The folder inside it that has the columns from raw tables too."""

    @classmethod
    def of(cls, workspace: Workspace, month: Month, extract: Extract, schema: Schema) -> "Parsed":
        inside = extract.folder.path.removeprefix((workspace.state / "extracts").path)
        folder, _, rest = inside.strip("/").partition("/")
        if JOINED in rest.split("/"):
            return cls(folder=folder, part="", joined=rest)
        return cls(folder=folder, part=month if schema.month else "")

    def open(self, workspace: Workspace) -> Extract | None:
        return (stored(workspace.state / "extracts" / self.folder / self.joined) or {}).get(
            self.part
        )


class Acceptance(Record):
    parsed: Parsed
    content: str
    schema_digest: str
    context: str
    """A digest of what it was compared with."""
    changes: Changes


class Rejection(Record):
    """Why a month was refused or skipped. It holds for as long as `cause` is the same."""

    cause: str
    reason: str


class Intake(Record):
    passed: Acceptance | None = None
    refused: Rejection | None = None
    skipped: Rejection | None = None


def intake_of(workspace: Workspace, month: Month) -> Intake:
    return load_if_there(workspace.state / "intake" / f"{month}.json", Intake) or Intake()


def intake_months(workspace: Workspace) -> list[Month]:
    return [path.stem for path in named(workspace.state / "intake", MONTH_RECORD)]


def update_intake(
    workspace: Workspace, month: Month, **fields: Acceptance | Rejection | None
) -> None:
    intake = intake_of(workspace, month).model_copy(update=fields)
    save(workspace.state / "intake" / f"{month}.json", intake)
