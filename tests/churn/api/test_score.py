import html
import subprocess
import sys

import pandas as pd
import pytest

import churn as api
from churn.simulation.tables import write_orders


@pytest.fixture(scope="module")
def telco(public_data):
    return public_data / "ibm_telco.csv"


def test_a_frame_gets_the_scores_and_the_list_of_the_command(churn, telco, tmp_path):
    summary = churn("run", telco, "--month", "2026-01", "--set", "campaign.incentive=20")
    frame = pd.read_csv(telco).sample(frac=1, random_state=0).set_index("customerID")
    result = api.score(frame, label="Churn", month="2026-01", settings={"campaign.incentive": 20})

    workspace = api.Workspace(churn.folder)
    assert list(result.scores["customer_id"]) == list(frame.index)
    published = (
        workspace.scores("2026-01").set_index("customer_id").loc[frame.index.rename("customer_id")]
    )
    pd.testing.assert_frame_equal(result.scores.set_index("customer_id"), published)
    pd.testing.assert_frame_equal(
        result.deciles, pd.read_csv(churn.report("2026-01", "deciles.csv"))
    )
    assert result.summary["campaign"] == summary["campaign"] == workspace.summary()["campaign"]
    assert summary["campaign"]["targets"] > 0
    assert (workspace.status(), workspace.months()) == (churn("status"), ["2026-01"])
    with pytest.raises(api.ChurnError, match="2026-02 is not published"):
        workspace.scores("2026-02")

    result.save_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert f"Contact {summary['campaign']['targets']:,} customers" in page
    assert html.escape(page) in result._repr_html_()


@pytest.mark.parametrize(
    ("name", "arguments", "remedy"),
    [
        ("is_member", {}, "the argument label"),
        ("is_member", {"label": "is_member"}, "the argument churned"),
        ("will_churn", {}, 'settings={"outcome.source": "flag"}'),
        ("churn", {"settings": {"incentive": 1}}, "campaign.incentive"),
        ("churn", {}, "at least 20 customers who left"),
    ],
)
def test_errors_name_arguments_and_no_flag(name, arguments, remedy):
    frame = pd.DataFrame({"customer_id": [f"c{n}" for n in range(30)], "x": 1, name: [0, 1] * 15})
    with pytest.raises(api.ChurnError) as error:
        api.score(frame, **arguments)
    assert remedy in str(error.value)
    assert "--" not in str(error.value) and "`churn" not in str(error.value)


def test_scoring_loads_no_framework_and_leaves_no_file(telco, tmp_path):
    script = (
        f"import churn, sys; churn.score({str(telco)!r}); "
        "assert not {'prefect', 'mlflow', 'great_expectations'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert not list(tmp_path.iterdir())


def test_a_log_of_orders_is_scored_from_a_frame(tmp_path):
    log = pd.read_parquet(write_orders(tmp_path / "orders.parquet", 1_000, 10, months=10))
    result = api.score(log, settings={"outcome.horizon": 2})
    recent = log.loc[log["date"].astype(str) >= "2023-09", "customer_id"].astype(str)
    assert set(result.scores["customer_id"]) == set(recent)
    assert result.summary["evaluation"]["kind"] == "out_of_time"
