"""The stored result of checking an extract."""

from pydantic import AliasChoices, Field

from churn.data.conversions import Conversion
from churn.errors import Finding
from churn.months import Month
from churn.record import Record


class Changes(Record):
    """How an extract differs from the accepted ones before it."""

    findings: tuple[Finding, ...] = ()
    deferred: tuple[Finding, ...] = Field((), validation_alias=AliasChoices("deferred", "doubts"))
    """Findings about a future flag. They wait for the month in which it falls due."""
    notes: tuple[str, ...] = ()
    """Ordinary changes, a sentence each, fit for the report and so for MLflow."""
    conversions: tuple[Conversion, ...] = ()
    """In force only if the findings are accepted."""
    linked: bool = False
    """Whether its ids carry over from the extract before."""
    leaver_rate: float | None = None
    """The share of customers that this extract newly shows as leaving."""
    resemblance: float | None = None
    """How far beyond chance the rows that share an id look like one customer, up to about 1."""
    missing_rate: float | None = None
    """The share of the remaining customers who are missing, where that is no outcome."""
    return_rate: float | None = None
    """Under `absence`, the share of those missing from the extract before who are back."""
    incomplete: Month | None = None
    """The month before, if so many are back that its extract cannot have been whole."""
