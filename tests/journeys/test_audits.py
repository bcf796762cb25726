"""The backtest and the audit of groups, through the command and into MLflow."""

import shutil

from tests.journeys.conftest import mlflow_of, published_files, rewrite


def test_a_backtest_reuses_published_months_changes_none_and_leaves_a_page(backfilled):
    before, terms = published_files(backfilled), ["campaign.incentive=10", "campaign.save_rate=0.3"]
    result = backfilled("backtest", *(f"--set={each}" for each in terms))
    (month,) = result["months"]
    plan = backfilled.summary("2025-02")["campaign"]
    assert (month["month"], month["published"]) == ("2025-02", True)
    assert (month["targets"], month["promised"]) == (plan["targets"], plan["expected_profit"])
    assert month["earned"] > month["random"]
    assert published_files(backfilled) == before
    assert set(backfilled.states().values()) == {"published"}
    client, run_id = mlflow_of(backfilled), result["mlflow"]["run_id"]
    assert client.get_run(run_id).data.metrics["earned"] == month["earned"]
    assert {each.path for each in client.list_artifacts(run_id)} == {"report.html", "charts"}
    assert "No month can be tested" in backfilled.fails(2, "backtest", "2025-03")


def test_an_ignored_column_is_audited_while_it_lasts_and_each_version_has_a_card(churn, months):
    def with_gender(table):
        return table.assign(Sex=table["customer_id"].str[-1].map(lambda d: "FM"[int(d) % 2]))

    (churn.folder / "incoming").mkdir(parents=True)
    rewrite(months["2025-01"], with_gender, churn.folder / "incoming" / "2025-01.csv")
    first = churn("run", "--set", "columns.ignore=sex")
    assert set(first["fairness"]["Sex"]) == {"F", "M"}
    assert sum(each["customers"] for each in first["fairness"]["Sex"].values()) == first["active"]
    card = mlflow_of(churn).get_model_version("churn", "1").description
    assert "- Sex: F. Predicted churn" in card
    assert "- Sex: It is listed in columns.ignore." in card
    shutil.copy(months["2025-02"], churn.folder / "incoming")
    assert churn("run")["fairness"] == {}
