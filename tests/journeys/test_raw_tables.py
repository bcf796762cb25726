import sqlite3
from contextlib import closing

import pandas as pd

from churn.simulation.tables import write_orders
from tests.commands import Churn
from tests.journeys.elsewhere import InBucket, assert_same_month, object_store

TERMS = ["--set=outcome.horizon=2", "--set=training.window_months=3"]
TERMS += ["--set=campaign.min_contacts=40"]


def test_a_shop_goes_from_its_warehouse_through_two_campaigns(tmp_path):
    rows = pd.read_parquet(write_orders(tmp_path / "orders.parquet", 1_500, 10, months=12))
    churn, database = Churn(tmp_path / "shop"), tmp_path / "shop.db"

    def load(until):
        with closing(sqlite3.connect(database)) as connection:
            part = rows[rows["date"].astype(str) < until]
            part.to_sql("orders", connection, index=False, if_exists="replace")

    load("2023-11-04")
    source = [
        f"--set=source.url=sqlite:///{database}",
        "--set=tables.orders.query=select * from orders",
    ]
    assert churn("backfill", "2023-09", *source, *TERMS)["built"] == ["2023-09", "2023-10"]
    assert churn("backfill", "2023-09", "2023-10")["built"] == []
    assert churn("plan", "--set=campaign.min_contacts=60")["campaign"]["targets"] == 60
    churn("sent", "2023-10")
    contacted = pd.read_csv(churn.report("2023-10", "targets.csv"), dtype=str)["customer_id"]
    explained = churn("explain", contacted[0], "--what-if", "days since the last order=1")
    assert explained["values"]["days since the last order"].startswith("1 (low; typically")

    load("2024-01")
    assert churn("score")["month"] == "2023-12"
    listed = pd.read_csv(churn.report("2023-12", "targets.csv"), dtype=str)["customer_id"]
    assert len(listed) and not set(listed) & set(contacted)
    months = {each["month"]: each for each in churn("status")["months"]}
    assert months["2023-10"]["state"] == "published" and months["2023-10"]["effect"]
    assert "none after 2023-12-31" in churn.fails(3, "run", "--month", "2024-01")


def test_a_bucket_and_a_cluster_give_the_same_month_as_a_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    local, tables = Churn(tmp_path / "local"), tmp_path / "exports"
    local("simulate", tables, "--tables", "--customers", 1_500, "--months", 5)
    found = local("init", tables, "--set=campaign.min_contacts=20")
    assert "no subscription is running" in found["definition"]
    assert local("run")["month"] == found["months"][-1] == "2025-05"
    with object_store():
        bucket = InBucket(tmp_path / "empty", like=local)
        assert bucket("run", tables, "--set=cluster.address=local")["cluster_workers"] == 1
        assert_same_month(bucket, local, "2025-05")
        assert bucket.states()["2025-05"] == "published"
