import pyarrow as pa
import pytest

from churn.errors import UsageError
from churn.warehouse.connection import connected
from churn.warehouse.erasing import delete_customers, delete_months, rows_of
from churn.warehouse.table import replace_month
from tests.servers import postgres


def test_postgres_loses_those_customers_and_months_and_no_others(tmp_path):
    ids = [*map(str, range(2_000)), "007", "x'); --"]
    with postgres() as url:
        with connected("publish", url, tmp_path) as connection:
            assert rows_of(connection, "public.Scores", ids) == []
            for month in ("2026-01", "2026-02"):
                replace_month(
                    connection, "public.Scores", month, iter([pa.table({"customer_id": ids})])
                )
            delete_customers(connection, "public.Scores", {*ids} - {"007", "12"})
            delete_months(connection, "public.Scores", ["2026-01"])
        with connected("publish", url, tmp_path) as connection:
            left = connection.exec_driver_sql('SELECT month, customer_id FROM "Scores"').all()
    assert sorted(left) == [("2026-02", "007"), ("2026-02", "12")]


def test_a_table_that_cannot_tell_two_ids_apart_loses_neither(tmp_path):
    with connected("publish", "sqlite:///crm.db", tmp_path) as connection:
        connection.exec_driver_sql("CREATE TABLE scores (customer_id TEXT COLLATE NOCASE)")
        connection.exec_driver_sql("INSERT INTO scores VALUES ('aB1'), ('Ab1')")
        with pytest.raises(UsageError, match="'Ab1'"):
            rows_of(connection, "scores", ["aB1"])
