import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from upath import UPath

from churn.buckets import EVERYONE
from churn.data.outcomes.timeline import Timeline
from churn.data.reading.discovery import discover
from churn.data.reading.ingest import ingest
from churn.data.reading.schema import ID, schema_of
from churn.data.tables.derivation import derived_kinds
from churn.scoring.risks import unlabelled
from churn.settings import Columns, Outcome, Reading, Settings
from churn.simulation.company import Company, write_months
from churn.simulation.tables import FILLED_LATER, write_tables
from churn.training.training import train
from tests.churn.data.tables.made_up import Raw

COMPANY = Company(10_000, source="absence")
MONTHS = 10


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    folder = tmp_path_factory.mktemp("raw")
    write_tables(COMPANY, MONTHS, folder / "in")
    return Raw(folder / "in", folder / "work")


def test_every_planted_column_is_left_out_and_every_honest_one_kept(raw):
    assert {n: set(t.filled_later) for n, t in raw.tables.items() if t.filled_later} == FILLED_LATER
    assert {name: table.used("number", "category") for name, table in raw.tables.items()} == {
        "customers": ["payment_method", "region"],
        "subscriptions": ["contract", "lines", "plan", "units_allowed"],
        "usage": ["usage_hours"],
        "tickets": ["channel"],
        "logins": [],
        "reminders": [],
    }


def test_the_other_traps_are_seen(raw):
    assert (raw.definition.grace_days, raw.tables["usage"].parent) == (3, "subscriptions")
    assert (raw.coverage.months[0], raw.coverage.months[-1]) == ("2025-01", "2025-10")
    assert not raw.coverage.faults


def risks(files, columns, folder, history):
    """The last three months with outcomes, by the model of the first of them."""
    schema = schema_of(columns, Reading())
    extracts = {m: ingest(UPath(file), schema, UPath(folder / m))[""] for m, file in files.items()}
    months, settings = (
        list(files),
        Settings.model_validate({"training": {"history_months": history}}),
    )

    def timeline(month):
        known = {m: each for m, each in extracts.items() if m <= month}
        return Timeline(month, schema, Outcome(source="absence"), known, frozenset(months[1:]))

    model, found = train(timeline(months[-4]), settings)[0], {}
    for month in months[-4:-1]:
        panel = model.panel(timeline(month), month, EVERYONE, [ID])
        found[month] = pd.Series(
            model.log_odds(panel, unlabelled(panel, pooled=True)), panel.now[ID].to_pylist()
        )
    return pd.concat(found)


def test_raw_tables_predict_as_well_as_the_companys_extracts(raw, tmp_path):
    files = {file.stem: file for file in write_months(COMPANY, MONTHS, tmp_path, "parquet")}
    absence = Settings(outcome=Outcome(source="absence"))
    theirs = risks(files, discover(UPath(files["2025-01"]), absence).columns, tmp_path / "a", 3)
    columns = Columns(id="customer_id", kinds=derived_kinds(raw.loaded, raw.definition))
    ours = risks(raw.files(*files), columns, tmp_path / "b", 0)
    ids = [set(pd.read_parquet(file)["customer_id"]) for file in files.values()]
    following = dict(zip(files, ids[1:], strict=False))
    left = [who not in following[month] for month, who in ours.index]
    assert len(ours) > 0.99 * len(theirs)
    assert roc_auc_score(left, ours) == pytest.approx(
        roc_auc_score(left, theirs[ours.index]), abs=0.005
    )
