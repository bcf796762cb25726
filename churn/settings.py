"""Every setting, with its type, default and meaning."""

import math
import re
from datetime import date, datetime
from typing import Annotated, Literal, NamedTuple, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from churn.conditions import comparisons, parse_condition
from churn.record import Record
from churn.spelling import name_key

Kind = Literal["number", "category", "date", "none"]
Source = Literal["flag", "future_flag", "absence", "cancellations", "inactivity", "subscriptions"]
TableKind = Literal["events", "subscriptions", "customers", "none"]
Effort = Literal["quick", "standard", "thorough"]
_Month = Annotated[str, Field(pattern=r"^\d{4}-(0[1-9]|1[0-2])$")]


def _as_list(value: object) -> object:
    """One value, or several with commas between, where a list is due."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    values = value if isinstance(value, list | tuple) else [value]
    return [str(each) for each in values if each is not None]


Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]


def _cron(text: str) -> str:
    from cronsim import CronSim, CronSimError

    fields = text.split()
    try:
        # Prefect takes a sixth field, for seconds.
        CronSim(" ".join(fields[:5] if len(fields) == 6 else fields), datetime.now())
    except CronSimError as error:
        raise ValueError(f"{error}. Give minute, hour, day, month and weekday: 0 6 2 * *") from None
    return text


def _timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError("there is no such time zone. Give one such as Europe/Paris") from None
    return name


class Share(NamedTuple):
    """An incentive such as "10% of annual_bill"."""

    share: float
    column: str


def share_in(incentive: object) -> Share | None:
    found = re.fullmatch(r"(?i)\s*(\d*\.?\d+)\s*%\s*of\s+(.*\S)\s*", str(incentive))
    return Share(float(found[1]) / 100, found[2].strip("`")) if found else None


def _incentive(value: object) -> object:
    if share_in(value):
        return value
    try:
        amount = float(str(value))
    except ValueError:
        amount = math.nan
    if not 0 <= amount < math.inf:
        raise ValueError("give a number from 0, or a share of a column: 10% of annual_bill")
    return amount


Incentive = Annotated[float | str, BeforeValidator(_incentive)]


def _condition(text: str) -> str:
    if text:
        parse_condition(text)
    return text


def _unset(value: object) -> bool:
    return value is None


class Section(Record):
    model_config = ConfigDict(use_attribute_docstrings=True, allow_inf_nan=False)


class Columns(Section):
    id: str | None = None
    """The customer's id. An empty text means that there is none."""
    account: str | None = None
    """The person or company behind several rows. An empty text means that there is none."""
    label: str | None = None
    """The column that says who has left."""
    churned: Names = ()
    """The label's values that mean "left"."""
    month: str | None = None
    """Splits one file that holds many months."""
    ignore: Names = ()
    """Never a feature."""
    keep: Names = ()
    """A feature even if it looks like a leak, is carried, or is protected like ethnicity."""
    value: str | None = None
    """What keeping each customer is worth."""
    monthly_revenue: str | None = None
    """Gives each customer a value, with the campaign's margin and lifetime."""
    carry: Names = ()
    """Copied into the list for the callers. No feature, unless it is also in keep."""
    eligible: str | None = None
    """A true or false column: who may be contacted at all."""
    segment: str | None = None
    """Breaks down the list and the ledger."""
    treatment: str | None = None
    """In one file from a randomised campaign, the column that says who got which offer."""
    control: Annotated[str, BeforeValidator(str)] | None = None
    """That column's value for those who were held out."""
    names: dict[str, str] = {}
    """Readable names for columns, in reasons and the report."""
    protected: Names | None = None
    """Attributes such as gender, age and ethnicity, by which the list is audited."""
    renamed: dict[str, str] = {}
    """Each later name of a column, with the name that it has in these settings."""
    kinds: dict[str, Kind] = {}
    """Each column's kind: number, category, date, or none for no feature at all."""

    @model_validator(mode="after")
    def _arms_have_a_control(self) -> Self:
        if bool(self.treatment) != bool(self.control):
            raise ValueError("columns.treatment and columns.control go together. Set both")
        return self


class Reading(Section):
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where a file is ambiguous."""
    dates: Literal["day_first", "month_first"] | None = None
    """How to read 01/02/2026, where a file is ambiguous."""
    sheet: str | None = None
    """The workbook's sheet, where several could hold the customers."""
    encoding: str | None = None
    """The text encoding, where it is not Unicode."""


class Outcome(Section):
    source: Source = "flag"
    """How leaving shows: flag, future_flag, absence, cancellations, inactivity or subscriptions."""
    horizon: int = Field(1, ge=1, le=60)
    """The months ahead that a probability covers."""
    # The rest is left out of the JSON when unset, as stored digests rest on it.
    table: str | None = Field(None, exclude_if=lambda name: not name)
    """The raw table that says who is a customer."""
    grace_days: int = Field(0, ge=0, le=28, exclude_if=lambda days: not days)
    """The longest gap between two subscriptions that is no leaving."""

    @property
    def known_after(self) -> int:
        """The months until an outcome is known. A gap at the horizon must first run out."""
        return self.horizon + bool(self.grace_days)


class Table(Section):
    """A raw table. `init` finds all of it, so that no later month looks at the future."""

    kind: TableKind | None = None
    """What a row is: events, subscriptions, customers, or none to leave the table out."""
    query: str | None = None
    """The query that pulls the table from source.url."""
    id: str | None = None
    """The customer's id or, with `parent`, the key of a row in that table."""
    parent: str | None = None
    """The table through which rows reach their customer, as usage does through subscriptions."""
    key: str | None = None
    """The id of the order or subscription. Lines that share one count as one event."""
    time: str | None = None
    """When an event happened."""
    start: str | None = None
    """When a subscription started."""
    end: str | None = None
    """When a subscription ended. A blank means that it is running."""
    amount: str | None = None
    """The money in a row. An empty text means that there is none."""
    quantity: str | None = None
    """Multiplies `amount`, where that is the price of one unit."""
    amount_per_order: bool = False
    """Whether each line repeats the amount of its whole order."""
    interval: str | None = None
    """The column that says how often a subscription's amount is billed."""
    interval_months: dict[str, Annotated[float, Field(gt=0)]] = {}
    """The months that each value of `interval` stands for."""
    amount_months: float = Field(1, gt=0)
    """The months that a subscription's amount pays for, where `interval` does not say."""
    noun: str | None = None
    """What the rows are called in the names of columns, such as `orders`."""
    guests: Names = ()
    """Ids that stand for no customer, as a blank does."""
    refunds: dict[str, Names] = {}
    """A column with its values that mark a refund, as a negative amount does."""
    failed: dict[str, Names] = {}
    """A column with its values that mark a failed order, which counts for nothing."""
    still_running: Names = ()
    """What `end` holds for a running subscription, such as `No` or `1900-01-01`."""
    export_day: date | None = None
    """Set if running subscriptions end on the day of the export: the first export's day."""
    end_included: bool = False
    """Whether a subscription still runs on its end date, as in 1 to 31 January."""
    first_month: _Month | None = None
    """The first month that the table covers in full. Leavers before it may have been purged."""
    complete_through: date | None = None
    """A day up to which the table is complete, even if its rows stop sooner."""
    carry: Names = ()
    """Columns that are copied into the extracts, and are no features."""
    keep: Names = ()
    """Columns that are used although they are in `filled_later`."""
    columns: dict[str, Kind] = {}
    """Each other column's kind: number, category, date, or none to leave it out."""
    filled_later: dict[str, str] = {}
    """The columns that were written after the fact, each with the evidence. They are left out."""
    categories: dict[str, Names] = {}
    """For a column of events, the values that are counted in columns of their own."""

    @property
    def examined(self) -> bool:
        """Whether `init` has been through it, which always leaves a `filled_later`."""
        return self.kind == "none" or "filled_later" in self.model_fields_set

    @property
    def dated_by(self) -> str | None:
        return self.start if self.kind == "subscriptions" else self.time

    def trusts(self, column: str) -> bool:
        return column in self.keep or column not in self.filled_later

    @property
    def has_amount(self) -> bool:
        return bool(self.amount) and all(self.trusts(c) for c in (self.amount, self.quantity) if c)

    def used(self, *kinds: Kind) -> list[str]:
        """The columns of those kinds that give features, apart from the amount."""
        return sorted(
            name
            for name, kind in self.columns.items()
            if kind in kinds and self.trusts(name) and name not in (self.amount, *self.carry)
        )


class Training(Section):
    window_months: int = Field(12, ge=1, le=120)
    """The most recent months of known outcomes to learn from."""
    history_months: int = Field(3, ge=0, le=24)
    """The earlier months that make up a customer's recent habit."""
    max_rows: int = Field(600_000, ge=1_000)
    """The most rows to learn from. Beyond it, customers are sampled."""
    effort: Effort = Field("standard", exclude_if=lambda effort: effort == "standard")
    """How hard the search for a model tries: quick, standard or thorough."""


class Offer(Section):
    """One of several. An incentive, contact cost or save rate that is unset is the campaign's."""

    incentive: Incentive | None = None
    """Paid for every contacted customer who stays: a number, or such as "10% of annual_bill"."""
    contact_cost: float | None = Field(None, ge=0)
    """The cost of one contact."""
    save_rate: float | None = Field(None, ge=0, le=1)
    """The share of would-be leavers whom the offer keeps."""
    max_contacts: int | None = Field(None, ge=0)
    """The most targets who get this offer."""


CONTROL = "control"
"""The arm of those who are held out, which no offer may be called."""


def _named_apart(offers: dict[str, Offer]) -> dict[str, Offer]:
    keys = [name_key(name) for name in (*offers, CONTROL, "")]
    if len({*keys}) < len(keys):
        raise ValueError(f"give each offer a name of its own, other than '{CONTROL}'")
    return offers


Offers = Annotated[dict[str, Offer], AfterValidator(_named_apart)]


class Campaign(Section):
    customer_value: float = Field(500, gt=0)
    """What keeping a customer is worth."""
    incentive: Incentive = 50.0
    """Paid for every contacted customer who stays: a number, or such as "10% of annual_bill"."""
    contact_cost: float = Field(0.5, ge=0)
    """The cost of one contact."""
    save_rate: float = Field(0.1, ge=0, le=1)
    """The share of would-be leavers whom the offer keeps."""
    save_rate_doubt: float = Field(0.05, gt=0, le=1)
    """The standard deviation of that guess, which sets its weight against evidence."""
    learn_save_rate: bool = True
    """Whether measured campaigns update the save rate."""
    offer: str = "default"
    """The offer's name. A new name restarts the evidence."""
    margin: float = Field(0.2, gt=0, le=1)
    """The share of revenue that is profit."""
    lifetime_cap_months: int = Field(36, ge=1, le=600)
    """The longest that a kept customer is assumed to stay."""
    discount_rate: float = Field(0.1, ge=0, le=1)
    """The yearly rate at which later profit is discounted."""
    budget: float | None = Field(None, ge=0)
    """The most that a campaign can cost: incentive plus contact cost for each target."""
    max_contacts: int | None = Field(None, ge=0)
    """The most targets."""
    min_contacts: int = Field(0, ge=0)
    """Lists this many even at an expected loss."""
    control_share: float = Field(0.1, ge=0, le=0.5)
    """The share of the list that is held out, to measure the offer."""
    cooldown_months: int = Field(3, ge=0)
    """The months after a contact in which there is no other."""
    check_opt_outs: bool = True
    """Stops where opt-outs seem to miss their customers, or to have been lost."""
    # The rest is left out of the JSON when unset, as a list's id rests on it.
    eligible: Annotated[str, AfterValidator(_condition)] | None = Field(None, exclude_if=_unset)
    """Who may be listed, as a condition on columns, such as "months_to_renewal <= 3"."""
    explore_share: float | None = Field(None, ge=0, le=0.5, exclude_if=_unset)
    """The share of the list that is spent on learning: 0.05 with [offers], else 0."""
    offers: Offers = Field({}, exclude_if=lambda offers: not offers)
    """A copy of [offers], so that a plan keeps the offers that it was made with."""

    @property
    def exploring(self) -> float:
        return 0.05 * bool(self.offers) if self.explore_share is None else self.explore_share

    @property
    def columns(self) -> dict[str, Kind]:
        """The columns that it names, each with the kind to read it as if it has none."""
        tests = comparisons(parse_condition(self.eligible)) if self.eligible else []
        shares = map(share_in, [self.incentive, *(each.incentive for each in self.offers.values())])
        named: dict[str, Kind] = {each.column: "category" for each in tests}
        return named | {each.column: "number" for each in shares if each}

    def of_offer(self, name: str) -> "Campaign":
        """These settings, with that offer's costs and save rate."""
        own = self.offers.get(name, Offer()).model_dump(exclude_none=True, exclude={"max_contacts"})
        return self.model_copy(update=own | {"offer": name})


class Schedule(Section):
    cron: Annotated[str, AfterValidator(_cron)] = "0 6 2 * *"
    """When to run. A scheduled run builds the month before its scheduled time."""
    timezone: Annotated[str, AfterValidator(_timezone)] = "UTC"
    """The time zone of `cron`."""
    wait_hours: float = Field(48, ge=0)
    """How long a scheduled run waits for its extract."""
    settle_seconds: float = Field(60, gt=0)
    """How long an extract must stay unchanged to count as complete."""
    webhook: str | None = None
    """An address that is sent each run's result: a URL, env:VARIABLE or secret:BLOCK."""

    # Checked with the section, as the error for a single setting would show its value.
    @model_validator(mode="after")
    def _addressed(self) -> Self:
        if self.webhook and not self.webhook.startswith(("http://", "https://", "env:", "secret:")):
            raise ValueError("schedule.webhook must start with https://, http://, env: or secret:")
        return self


class SourceQuery(Section):
    url: str | None = None
    """The database that holds the customers: a SQLAlchemy URL, env:VARIABLE or secret:BLOCK."""
    query: str | None = None
    """The query that fetches a missing extract, with a `:month` parameter."""

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if self.query and not re.search(r"(?<![:\w']):month\b", self.query):
            raise ValueError("source.query must choose its rows by :month, written without quotes")
        return self


class Publish(Section):
    url: str | None = None
    """The database that also gets the scores: a SQLAlchemy URL, env:VARIABLE or secret:BLOCK."""
    table: str | None = None
    """The TABLE or SCHEMA.TABLE in which each month's scores are replaced."""

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if bool(self.url) != bool(self.table):
            raise ValueError("publish.url and publish.table go together. Set both, or neither")
        return self


class Cluster(Section):
    address: str | None = None
    """A Dask scheduler's address, or `local` for worker processes on this machine."""


class Storage(Section):
    url: str | None = None
    """Object storage (`s3://bucket/prefix`) that holds the workspace's data."""
    lease_seconds: float = Field(60, ge=1)
    """How long the lock there outlives a run that was killed."""


class Retention(Section):
    months: int | None = Field(None, ge=1)
    """How long customers' rows are kept. Each run deletes older ones, even from incoming/."""


class Report(Section):
    currency: str | None = Field(None, max_length=12)
    """The currency of all amounts: a symbol such as $, or a code such as EUR."""


class Tracking(Section):
    name: str = Field("churn", pattern=r"^[\w -]+$")
    """The name of the MLflow experiment, the registered model and the Prefect deployments."""


class Settings(Record):
    columns: Columns = Columns()
    reading: Reading = Reading()
    outcome: Outcome = Outcome()
    training: Training = Training()
    offers: Offers = {}
    campaign: Campaign = Field(Campaign(), validate_default=True)
    schedule: Schedule = Schedule()
    source: SourceQuery = SourceQuery()
    publish: Publish = Publish()
    cluster: Cluster = Cluster()
    storage: Storage = Storage()
    retention: Retention = Retention()
    report: Report = Report()
    tracking: Tracking = Tracking()
    tables: dict[str, Table] = {}

    @field_validator("campaign")
    @classmethod
    def _with_offers(cls, campaign: Campaign, info: ValidationInfo) -> Campaign:
        return campaign.model_copy(update={"offers": info.data.get("offers") or campaign.offers})

    @property
    def table_queries(self) -> dict[str, str]:
        return {
            n: each.query for n, each in self.tables.items() if each.query and each.kind != "none"
        }

    @model_validator(mode="after")
    def _queries_have_a_database(self) -> Self:
        if bool(self.source.url) != bool(self.source.query or self.table_queries):
            raise ValueError(
                "source.url and source.query go together, as do source.url and tables.NAME.query. "
                "Set both, or neither"
            )
        return self
