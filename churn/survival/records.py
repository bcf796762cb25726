"""Churn rates and forecasts, in aggregate. Light to import."""

from churn.months import Month
from churn.record import Interval, Record


class ChurnRate(Record):
    """The share of one month's customers who left, among those who were left alone."""

    customers: int
    """Those that it was measured on, who may be a sample."""
    within_horizon: float
    next_month: float | None = None


class Losses(Record):
    leavers: Interval
    lost_revenue: Interval | None
    """The leavers' monthly revenue. None unless `columns.monthly_revenue` is set."""


class ForecastMonth(Losses):
    """That month's own losses, among the customers of the month that made the forecast."""

    month: Month


class SegmentForecast(Record):
    name: str
    customers: int
    months: tuple[ForecastMonth, ...]
    year: Losses


class PastForecast(Record):
    """An earlier month's forecast for the months that have since passed, beside what happened."""

    month: Month
    months: int
    forecast: Losses
    leavers: int
    lost_revenue: float | None
    spend_forecast: Interval | None = None
    spend: float | None = None
    contacted: bool
    """Whether lists went out meanwhile, so that fewer should have left than was forecast."""


class Forecast(Record):
    """Who will leave among today's customers, if they are left alone."""

    customers: int
    months: tuple[ForecastMonth, ...]
    running: tuple[Losses, ...]
    """The totals up to each of `months`. Their ranges are narrower than the sum of the months'."""
    segments: tuple[SegmentForecast, ...] = ()
    months_followed: int
    """How far ahead past customers were followed. The months beyond are extrapolated."""
    renewals: str | None = None
    """The column on whose anniversaries customers leave."""
    rates: dict[Month, ChurnRate] = {}
    past: tuple[PastForecast, ...] = ()
    spend: tuple[Interval, ...] = ()
    """In a shop, what today's customers will spend in each of `months`, even after leaving."""
    running_spend: tuple[Interval, ...] = ()
