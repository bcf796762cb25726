"""A row's score from the registered model does not depend on the rows beside it."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from churn.buckets import EVERYONE
from churn.data.reading.frames import type_frame
from churn.data.reading.schema import LINE
from churn.errors import Refusal
from churn.model.calibration import probability
from churn.scoring.registered import RegisteredModel
from churn.settings import Settings
from churn.training.training import train
from tests.churn.timelines import timeline

KINDS = {"fee": "number", "joined": "date", "region": "category", "autopay": "category"}
CELLS = {
    "fee": ["1.234", "1,234", "0,5", "0.5", "1.234,5", "7", "$5", "€5", "#", "", None],
    "joined": ["01/02/2026", "31/01/2026", "01/31/2026", "2026-01-02", "26-01-02", "", None],
    "region": ["NA", "EU", "", None],
}

pytestmark = pytest.mark.filterwarnings("ignore:This model reads", "ignore:'region' has missing")


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    """The registered model, every month's rows as text, and the last month's published scores."""
    random, size, files = np.random.default_rng(0), 1_500, {}
    fee = random.integers(900, 3_000, size)
    for month in ("2026-01", "2026-02", "2026-03", "2026-04"):
        rise, days = random.integers(-200, 200, size), random.integers(0, 300, size)
        fee, autopay = fee + rise, random.random(size) < 0.5
        region = random.choice(["NA", "EU", ""], size)
        risk = expit(rise / 80 + days / 80 + fee / 800 + (region == "NA") - autopay - 5)
        columns = {
            "id": range(size),
            "gone": random.random(size) < risk,
            "fee": [f"{each:,}".replace(",", ".") for each in fee[:-1]] + ["0,5"],
            "joined": (pd.Timestamp("2025-01-01") + pd.to_timedelta(days, "D")).strftime(
                "%m/%d/%Y"
            ),
            "region": region,
            "autopay": autopay,
        }
        files[month] = pd.DataFrame(columns).to_csv(index=False)
    line = timeline(tmp_path_factory.mktemp("company"), files, "future_flag", kinds=KINDS)
    model, *_ = train(line, Settings())
    assert set(model.columns) == set(KINDS) and model.history
    panel = model.panel(line, line.month, EVERYONE, [LINE])
    published = probability(model.log_odds(panel, np.zeros(size, bool)))
    rows = [
        pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False).assign(month=month)
        for month, text in files.items()
    ]
    in_order = published[panel.now[LINE].to_numpy().argsort()]
    return RegisteredModel(model), pd.concat(rows, ignore_index=True), in_order


@settings(max_examples=25)
@given(st.lists(st.integers(0, 1_499), min_size=1, max_size=6, unique=True), st.booleans())
def test_any_batch_of_customers_gets_their_published_scores(company, customers, nulls):
    model, rows, published = company
    batch = rows[rows["id"].astype(int).isin(customers)]
    scores = model.predict(batch.replace("", None) if nulls else batch)
    assert scores[-len(customers) :] == pytest.approx(published[sorted(customers)], abs=1e-9)


@pytest.mark.parametrize("spelling", [(1, 0), (1.0, 0.0), (True, False), ("1", "0")])
def test_true_and_false_may_come_as_one_and_zero(company, spelling):
    model, rows, published = company
    rows = rows.assign(autopay=np.where(rows["autopay"] == "True", *spelling))
    assert model.predict(rows)[-len(published) :] == pytest.approx(published, abs=1e-9)


def test_a_row_without_an_id_takes_no_other_rows_history(company):
    model, rows, _ = company
    nameless = rows.assign(id="")
    assert model.predict(nameless)[-1] == pytest.approx(model.predict(nameless[-1:])[0], abs=1e-9)


def test_a_change_of_ids_ends_the_history_whether_or_not_its_month_is_in_the_batch(company):
    model, rows, _ = company
    model = RegisteredModel(model.model.model_copy(update={"unlinked": ("2026-03",)}))
    without = rows[rows["month"].isin(["2026-02", "2026-04"])]
    alone = model.predict(rows[-1_500:])
    assert model.predict(without)[-1_500:] == pytest.approx(alone, abs=1e-9)


def test_a_region_that_pandas_may_have_made_blank_is_pointed_out(company):
    model, rows, _ = company
    with pytest.warns(UserWarning, match="keep_default_na=False"):
        model.predict(rows.replace("NA", None))


@settings(max_examples=200)
@given(
    st.sampled_from(list(CELLS)).flatmap(
        lambda name: st.tuples(
            st.just(name), st.lists(st.sampled_from(CELLS[name]), min_size=2, max_size=4)
        )
    ),
    st.sampled_from([None, 0, 1]),
)
def test_a_cell_is_read_as_it_is_alone_or_its_batch_is_refused(desk, column, convention):
    name, cells = column
    conventions = {} if convention is None else {name: convention}
    schema = desk.schema({name: KINDS[name]}).model_copy(update={"conventions": conventions})

    def typed(cells):
        return type_frame(pd.DataFrame({name: cells}), schema)[name].to_pylist()

    try:
        together = typed(cells)
    except Refusal:
        assert name != "region"
    else:
        assert together == [typed([cell])[0] for cell in cells]


def test_a_year_that_stood_first_in_the_file_does_so_in_a_row_alone(desk):
    days = [f"25-01-{day:02}" for day in range(1, 32)]
    content = "id,joined\n" + "".join(f"{i},{day}\n" for i, day in enumerate(days))
    schema = desk.schema({"joined": "date"})
    with pytest.raises(Refusal, match="joined"):
        type_frame(pd.DataFrame({"joined": days}), schema)
    conventions = desk.extract(content, {"joined": "date"}).profile.conventions
    schema = schema.model_copy(update={"conventions": conventions})
    assert str(type_frame(pd.DataFrame({"joined": days[1:2]}), schema)["joined"][0]) == "2025-01-02"
