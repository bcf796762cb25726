"""A snapshot in which two ordinary columns settle who left, and no rule for leaks applies."""

import numpy as np
import pandas as pd


def customers(count=1500, seed=0):
    random = np.random.default_rng(seed)
    calls, visits, other = random.integers(0, 8, (3, count))
    left = np.where((calls > 3) & (visits > 3), "yes", "no")
    ids = [f"C{seed}-{each}" for each in range(count)]
    columns = {"calls": calls, "visits": visits, "other": other}
    return pd.DataFrame({"customer_id": ids, **columns, "churn": left})


def test_a_snapshot_that_is_too_accurate_is_refused_until_it_is_accepted(churn, tmp_path):
    file = tmp_path / "2026-01.csv"
    customers().to_csv(file, index=False)
    message = churn.fails(3, "run", file)
    assert all(words in message for words in ("'calls'", "'visits'", "--accept"))
    assert "'other'" not in message
    assert "visits" in (churn.folder / "validation" / "2026-01.html").read_text()
    assert not churn.report("2026-01", "summary.json").exists()
    assert not list(churn.folder.glob("scores/*"))
    assert churn.states() == {"2026-01": "refused"}

    assert "accepted as real" in " ".join(churn("run", file, "--accept")["warnings"])
    assert churn("backfill", "--force")["built"] == ["2026-01"]
    assert churn.states() == {"2026-01": "published"}


def test_a_backfill_reports_the_refused_snapshot_and_goes_on(churn):
    first = customers()
    stayed = first[first.churn == "no"]
    leaving = np.random.default_rng(1).random(len(stayed)) < 0.06 + 0.04 * stayed.other
    second = pd.concat([stayed.assign(churn=np.where(leaving, "yes", "no")), customers(400, 1)])
    (churn.folder / "incoming").mkdir(parents=True)
    for month, frame in (("2026-01", first), ("2026-02", second)):
        frame.to_csv(churn.folder / "incoming" / f"{month}.csv", index=False)
    for _ in range(2):
        assert "'calls'" in churn.fails(3, "backfill")
        assert churn.states() == {"2026-01": "refused", "2026-02": "published"}
    assert "was not used" not in " ".join(churn.summary("2026-02")["warnings"])
