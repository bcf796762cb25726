"""Any ordinary respelling of ids, in any file, changes nothing or stops the run."""

import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from upath import UPath

from churn.errors import Refusal
from churn.services.local import run_locally
from churn.services.sending import record_sent
from churn.services.status import current
from churn.simulation.company import Company, write_months
from churn.store.workspace import Workspace

TERMS = ["outcome.source=cancellations", "campaign.min_contacts=100"]
SPELLINGS = {"digits": "{:06}", "letters": "C-{:05}X"}
RESPELLINGS = {
    "digits": [lambda x: x.lstrip("0"), "{}.0".format, lambda x: f"{float(x)}", "00{}".format],
    "letters": [str.lower, " {} ".format, lambda x: x.replace("-", ""), lambda x: x[2:-1]],
}
FILES = ["do_not_contact.csv", "sent.csv", "incoming/2025-03.csv", "cancellations/2025-03.csv"]
FILES += ["incoming/2025-02.csv", "cancellations/2025-02.csv"]


def respell(path, change, share=1.0):
    rows = pd.read_csv(path, dtype=str, keep_default_na=False)
    some = np.random.default_rng(0).random(len(rows)) < share
    rows.loc[some, "customer_id"] = rows["customer_id"][some].map(change)
    rows.to_csv(path, index=False)


def scores_of(folder, month):
    return pd.read_parquet(folder / "scores" / f"month={month}")


def march(folder):
    """Records February's list as sent, and gives March's scores by the digits of each id."""
    record_sent(Workspace.open(folder), "2025-02", UPath(folder / "sent.csv"))
    run_locally(Workspace.open(folder), month="2025-03")
    scores = scores_of(folder, "2025-03")
    numbers = scores.pop("customer_id").str.extract(r"(\d+)")[0].astype(int)
    return scores.set_index(numbers).sort_index()


@pytest.fixture(scope="module", params=SPELLINGS)
def company(request, tmp_path_factory):
    """A workspace with February published, and the scores that March gets from clean files."""
    folder, form = tmp_path_factory.mktemp("company"), SPELLINGS[request.param]
    write_months(Company(1_500, source="cancellations"), 3, folder / "incoming")
    for path in folder.glob("*/*.csv"):
        respell(path, lambda x: form.format(int(x.lstrip("C"))))
    run_locally(Workspace.open(folder, TERMS), month="2025-02")
    shutil.copy(folder / "reports/2025-02/targets.csv", folder / "sent.csv")
    ids = scores_of(folder, "2025-02")["customer_id"][::4]
    ids.to_csv(folder / "do_not_contact.csv", index=False)

    clean = march(shutil.copytree(folder, tmp_path_factory.mktemp("clean") / "copy"))
    opted_out = clean.index.isin(ids.str.extract(r"(\d+)")[0].astype(int))
    assert set(clean["action"][opted_out]) == {"suppressed", "left"}
    assert (clean["action"] == "target").any() and (clean["suppressed_reason"] == "cooldown").any()
    return request.param, folder, clean


@settings(max_examples=14)
@given(st.sampled_from(FILES), st.integers(0, 3), st.sampled_from([1, 0.4, 0.05]))
def test_a_respelling_changes_nothing_or_stops_the_run(company, tmp_path_factory, file, how, share):
    form, folder, clean = company
    copy = shutil.copytree(folder, tmp_path_factory.mktemp("respelt") / "copy")
    respell(copy / file, RESPELLINGS[form][how], share)
    try:
        scores = march(copy)
    except Refusal:
        return
    if "2025-02" in file and current(Workspace.open(copy)).months[1].state == "refused":
        return  # February's own run is the one that stops.
    pd.testing.assert_frame_equal(scores, clean)
