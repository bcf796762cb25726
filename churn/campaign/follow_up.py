"""What became of a sent list in the twelve months after it, in aggregate. Light to import."""

from churn.intervals import Z95
from churn.record import Interval, Record

MONTHS = 12


class Contrast(Record):
    """Targets less controls, each beside their own forecast, and weighted for precision."""

    observed: float
    variance: float
    planned: tuple[float, float]
    """What the plan's saves would show with no relapse. The curves give saved customers a higher
    risk: this is first if that shows in their later columns, and then if it stays hidden."""
    slope: tuple[float, float] = (0, 0)
    """What a relapse of 1 would add to that."""
    saved: float = 0
    """The share of saved customers among the targets still there, with no relapse."""
    leaver: float = 0
    """What one more target who left would add to `observed`."""


class FollowedMonth(Record):
    """The share still there at the month's end or, in a shop, the mean spend within it."""

    targets: Interval
    controls: Interval
    expected_targets: float | None = None
    """By the plan's forecasts. None if it had none."""
    expected_controls: float | None = None
    expected_gain: float = 0
    """The part of their gap that is due to the contacts. The rest is the luck of the draw."""
    unforeseen: Contrast | None = None
    """After the horizon: of the month's leavers or spend, beyond the newest forecast of them."""
    foreseen: Contrast | None = None
    """Of that forecast beyond the list's own, where the month before was scored."""
    excess_hazard: float = 0
    """How much faster than their curves the controls left, after the horizon."""


class FollowUp(Record):
    targets: int
    controls: int
    horizon: int
    spend: bool
    """Whether `months` hold spend."""
    months: tuple[FollowedMonth, ...]
    saves: Contrast | None = None
    """Of who was still there at the horizon."""
    gained: tuple[float, ...] = ()
    """The share of a save's value that falls in each month up to the cap, with no relapse."""

    @property
    def shown(self) -> "FollowUp":
        """Without the evidence on relapse, as every later summary repeats it."""
        blank = {"unforeseen": None, "foreseen": None}
        months = tuple(each.model_copy(update=blank) for each in self.months)
        return self.model_copy(update={"months": months, "saves": None, "gained": ()})

    def worth(self, relapse: float, as_seen: bool = False) -> float:
        """The share of a save's value that is left. `as_seen` also allows for `excess_hazard`."""
        there, total = 1.0, 0.0
        for step, share in enumerate(self.gained):
            if step >= self.horizon:
                there *= 1 - relapse
            if as_seen and step < len(self.months):
                there *= 1 - self.months[step].excess_hazard
            total += there * share
        return total if self.gained else 1


class Relapse(Record):
    """How much faster than their forecasts saved customers leave again, over all campaigns."""

    hazard: Interval
    """The extra chance in each month after the horizon."""
    worth: Interval
    """The share of a save's value that this leaves."""
    campaigns: int
    months: int
    """The longest that any of them was followed."""


def relative_std(worth: Interval) -> float:
    return (worth.high - worth.low) / (2 * Z95) / max(worth.estimate, 0.05)
