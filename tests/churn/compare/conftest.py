import pytest

from benchmarks.snapshots import DEFAULTS, snapshot_of
from churn.compare.cases import cases_of
from tests.churn.compare.customers import customers


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    def read(frame, folds=10):
        file = tmp_path_factory.mktemp("compare") / "customers.csv"
        frame.to_csv(file, index=False)
        with snapshot_of(file) as timeline:
            return cases_of(timeline, DEFAULTS, folds)

    return read


@pytest.fixture(scope="session")
def cases(read):
    return read(customers(), folds=2)
