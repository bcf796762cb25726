"""95% intervals for shares, in closed form and sound for small counts. Light to import."""

import math

from churn.record import Interval

Z95 = 1.959963984540054
_Z_POWER = 0.8416212335729143
"""The normal quantile for a power of 80%."""


def share_of(share: float, size: float) -> Interval:
    """Wilson's interval."""
    z2_over_n = Z95**2 / size
    middle = (share + z2_over_n / 2) / (1 + z2_over_n)
    half = math.sqrt(z2_over_n * max(share * (1 - share), 0) + z2_over_n**2 / 4) / (1 + z2_over_n)
    low, high = max(middle - half, 0), min(middle + half, 1)
    return Interval(estimate=share, low=min(low, share), high=max(high, share))


def difference_of(first: Interval, second: Interval) -> Interval:
    """Newcombe's interval for first − second."""
    gap = first.estimate - second.estimate
    return Interval(
        estimate=gap,
        low=gap - math.hypot(first.estimate - first.low, second.high - second.estimate),
        high=gap + math.hypot(first.high - first.estimate, second.estimate - second.low),
    )


def ratio_of(top: Interval, bottom: Interval) -> Interval:
    """The ratios r for which Newcombe's interval of top − r × bottom holds zero. Bottom is > 0."""
    product = top.estimate * bottom.estimate
    top_low, top_high = (end * (2 * top.estimate - end) for end in (top.low, top.high))
    under_low, under_high = (end * (2 * bottom.estimate - end) for end in (bottom.low, bottom.high))
    lower = product + math.sqrt(max(product**2 - top_low * under_high, 0))
    upper = product + math.sqrt(max(product**2 - top_high * under_low, 0))
    return Interval(
        estimate=top.estimate / bottom.estimate,
        low=top_low / lower if lower else 0,
        high=upper / under_low,
    )


def cut_variance(cut: float, risk: float, targets_per_control: float) -> float:
    """The variance, times the number of controls, of the share by which an offer cuts a risk."""
    kept, risk = 1 - cut, min(max(risk, 1e-6), 0.99)
    return (kept * (1 - kept * risk) / targets_per_control + kept**2 * (1 - risk)) / risk


def controls_to_detect(cut: float, risk: float, targets_per_control: float) -> int:
    """The controls needed to detect, with 80% power, that an offer cuts a risk by this share."""
    absent, present = (cut_variance(each, risk, targets_per_control) for each in (0, cut))
    return math.ceil(
        ((Z95 * math.sqrt(absent) + _Z_POWER * math.sqrt(present)) / max(cut, 0.01)) ** 2
    )
