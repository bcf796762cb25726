"""A simulated subscription company, whose true risks are known."""

from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from churn.errors import UsageError
from churn.months import Month, parse_month, shift
from churn.simulation.files import Files, Format
from churn.simulation.lives import PLACE_IN_ACCOUNT
from churn.simulation.offers import Contacts
from churn.simulation.parameters import Company, Effect, Offer
from churn.simulation.presets import COMPANIES
from churn.simulation.stepping import Simulation

__all__ = [
    "COMPANIES",
    "Company",
    "Effect",
    "Format",
    "Offer",
    "Simulation",
    "truth",
    "write_month",
    "write_months",
]

Offers = Mapping[Month, Contacts]
"""Who was contacted after each month's extract."""

_NONE: Offers = {}
_BLOCK_CELLS = 2_000_000


def write_month(
    company: Company, month: Month, folder: Path, offers: Offers = _NONE, format: Format = "csv"
) -> Path:
    """The extract as it is at the month's end, so that a `future_flag` is still blank."""
    return _write(company, [month], folder, offers, format)[0]


def write_months(company: Company, months: int, folder: Path, format: Format = "csv") -> list[Path]:
    """The first months' extracts, as they are at the end of the last, with no offers made."""
    if months < 1:
        raise UsageError(f"months is {months}. Make it at least 1.")
    return _write(company, [shift(company.start, by) for by in range(months)], folder, {}, format)


def truth(company: Company, month: Month, offers: Offers = _NONE) -> pd.DataFrame:
    """For those still there, the `risk` of leaving within the horizon if left alone."""
    risks = (block.risks() for block in _blocks(company, month, offers))
    return pd.concat(risks, ignore_index=True)


def _blocks(company: Company, month: Month, offers: Offers) -> Iterator[Simulation]:
    """Each block of the base, at the end of `month`."""
    if parse_month(month) < company.start:
        raise UsageError(f"The company starts in {company.start}, after {month}. Ask for later.")
    size = max(1_000, _BLOCK_CELLS // (20 + company.extra_columns))
    if company.accounts:
        size -= size % len(PLACE_IN_ACCOUNT)
    for first in range(0, company.customers, size):
        block = Simulation(company, np.arange(first, min(first + size, company.customers)))
        while block.month < month:
            block.step(offers.get(block.month))
        yield block


def _write(
    company: Company, months: list[Month], folder: Path, offers: Offers, format: Format
) -> list[Path]:
    ahead = company.horizon if company.source == "future_flag" else 0
    with ExitStack() as stack:
        files = Files(stack, folder, format)
        for block in _blocks(company, months[0], offers):
            known = islice(block.lives(), len(months))
            window = deque(islice(known, ahead))
            for month in months:
                window.extend(islice(known, 1))
                later = window[-1] if len(window) > ahead else None
                files.add_month(company, month, window.popleft(), later)
    return [files.path(month) for month in months]
