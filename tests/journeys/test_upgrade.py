"""A workspace that the first release stored opens whole."""

import json

import numpy as np
import pandas as pd
import pytest

from churn.store import migrations
from churn.store.lock import locked
from churn.store.workspace import Workspace
from tests.journeys.conftest import champion_of, published_files, read
from tests.journeys.elsewhere import InBucket, object_store
from tests.released import Released


@pytest.fixture
def released(cache, tmp_path):
    return Released(cache, "history", tmp_path / "released")


def as_far_as(then, now):
    """`now`, without the fields that later releases have added."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {name: as_far_as(value, now[name]) for name, value in then.items()}
    if isinstance(then, list):
        return [as_far_as(*pair) for pair in zip(then, now, strict=True)]
    return now


def assert_status_as_it_was(churn):
    then = {name: churn.status_then[name] for name in ("champion", "months", "pooled")}
    assert as_far_as(then, churn("status")) == then


def test_a_released_workspace_opens_whole_and_goes_on(released):
    then = released.status_then
    assert [each["state"] for each in then["months"]] == ["published"] * 4
    assert (then["champion"], then["months"][2]["sent"]) == ("3", True)
    assert then["pooled"]["controls"] > 0 < then["months"][3]["targets"]
    before = published_files(released)
    assert_status_as_it_was(released)
    assert released("backfill")["built"] == []
    assert_status_as_it_was(released)
    assert published_files(released) == before

    scores = released.scores("2025-04")["churn_probability"]
    explained = released("explain", scores.idxmax())
    assert explained["churn_probability"] == pytest.approx(scores.max(), abs=1e-9)
    files = sorted((released.folder / "incoming").iterdir())
    raw = pd.concat([read(file).assign(month=file.stem) for file in files[:3]])
    version, model = champion_of(released)
    raw["risk"] = model.predict(raw)
    march = released.scores("2025-03")["churn_probability"]
    risks = raw[raw["month"] == "2025-03"].set_index("customer_id")["risk"]
    assert version == "3"
    np.testing.assert_allclose(risks[march.index], march, atol=1e-9)

    targets = released.report("2025-04", "targets.csv")
    assert released("sent", "2025-04", targets)["contacted"] == len(read(targets))
    may = released("run", released.next_extract)
    assert may["evaluation"]["kind"] == "out_of_time"
    assert [bool(each["effect"]) for each in may["ledger"]] == [False, False, True, True]
    contacted = {*read(targets)["customer_id"]}
    assert not contacted & {*read(released.report("2025-05", "targets.csv"))["customer_id"]}
    assert set(released.states().values()) == {"published"}


@pytest.fixture
def floats(cache, tmp_path):
    return Released(cache, "floats", tmp_path / "floats")


def stored_format(workspace):
    return json.loads((workspace.state / "format.json").read_text())


def test_a_migration_that_is_cut_off_is_repeated_and_a_reader_needs_none(floats, monkeypatch):
    def cut_off(*arguments):
        raise SystemError

    workspace = Workspace.open(floats.folder)
    before = stored_format(workspace)
    with monkeypatch.context() as patch, pytest.raises(SystemError):
        patch.setattr(migrations, "save", cut_off)
        floats("backfill")
    assert_status_as_it_was(floats)
    assert workspace.exact_ids
    assert stored_format(workspace) == before
    assert floats("backfill", "2025-02")["built"] == []
    assert stored_format(workspace) == before | {"format": 2, "exact_ids": True}
    assert_status_as_it_was(floats)


def test_a_workspace_in_a_bucket_is_migrated(released, floats, tmp_path):
    with object_store():
        for churn, exact in ((released, False), (floats, True)):
            bucket = InBucket(tmp_path / "empty", like=churn)
            for name in ("incoming", "expectations", "reports", "scores", "state"):
                bucket.root.fs.put(
                    f"{churn.folder / name}/", f"{bucket.root.path}/{name}", recursive=True
                )
            with locked(bucket.open(), "a run"):
                assert stored_format(bucket.open())["format"] == 2
            assert bucket.open().exact_ids == exact
            bucket.status_then = churn.status_then
            assert_status_as_it_was(bucket)


def test_ids_that_were_hashed_with_a_trailing_zero_still_link_and_rest(floats):
    scores = floats.scores("2025-02")["churn_probability"]
    assert floats("explain", scores.idxmax())["churn_probability"] == pytest.approx(scores.max())
    targets = floats.report("2025-02", "targets.csv")
    assert floats("sent", "2025-02", targets)["contacted"] == len(read(targets))
    march = floats("run", floats.next_extract)
    assert march["evaluation"]["kind"] == "out_of_time"
    assert march["ledger"][0]["effect"]["targets"] > 0
    listed = {*read(floats.report("2025-03", "targets.csv"))["customer_id"]}
    assert listed and not listed & {*read(targets)["customer_id"]}
    assert floats.states()["2025-02"] == "published"


def test_measured_results_outlast_their_extracts_and_no_run_rebuilds_a_sealed_month(released):
    for month in ("2025-01", "2025-02", "2025-03"):
        (released.folder / f"incoming/{month}.csv").unlink()
    status = released("backfill")
    for then, now in zip(released.status_then["months"], status["months"], strict=True):
        assert now["sealed"]
        assert as_far_as(then, now) == then | {"reason": now["reason"]}
    for command in ("run", "score"):
        assert "It is sealed" in released.fails(2, command, "--month", "2025-04")
    evidence = released("run", released.next_extract)["campaign"]["terms"]["evidence"]
    assert as_far_as(released.status_then["pooled"], evidence) == released.status_then["pooled"]
