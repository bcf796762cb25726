import numpy as np
import pandas as pd
import pytest

from churn.data.tables.hindsight import Lives, filled_later


@pytest.mark.parametrize("count", [1_000, 10_000])
def test_strong_honest_columns_stay_and_those_written_later_go(count):
    random = np.random.default_rng(count)
    start, score = random.uniform(0, 1_500, count), random.normal(size=count)
    contract = random.choice(["monthly", "yearly", "two years"], count)
    risk = pd.Series(contract).map({"monthly": 4, "yearly": 1, "two years": 0.3}).to_numpy()
    end = start + random.exponential(900 / (risk * np.exp(score)))
    stop, ended = np.minimum(end, 1_500), end < 1_500
    months, fee = (stop - start) / 30, np.exp(random.normal(3, 4, count))
    honest = {
        "score": score,
        "contract": contract,
        "fee": fee,
        "number": start + random.normal(size=count),
        "list price": (10 + start // 300) * random.choice([1, 2], count),
        "campaign": np.where(start < 200, "launch", "other"),
        "age at entry": random.uniform(18, 80, count),
    }
    later = {
        "auto": np.where(random.random(count) < 0.95, ended, ~ended).astype(str),
        "why": np.where(ended & (random.random(count) < 0.3), "price", None),
        "paid": fee * months,
        "visits": random.poisson(months * random.gamma(3, 1, count)).astype(float),
        "seen": stop - random.exponential(20, count),
        "index": np.sin(stop // 30.4375) + random.normal(0, 0.01, count),
    }
    found = filled_later(pd.DataFrame(honest | later), Lives(start, stop, ended), ["fee"])
    assert set(found) == set(later)
