from datetime import date, datetime
from importlib import import_module

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sa

from churn.errors import Unavailable, UsageError
from churn.warehouse import query, table
from churn.warehouse.connection import connected
from churn.warehouse.outages import is_outage
from tests.servers import free_ports, postgres


@pytest.fixture(scope="module")
def server():
    with postgres() as url:
        yield url


@pytest.fixture(params=["postgres", "sqlite"])
def url(request, tmp_path):
    (tmp_path / "company.db").touch()
    return (
        request.getfixturevalue("server") if request.param == "postgres" else "sqlite:///company.db"
    )


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(query, "BATCH_CELLS", 1)
    monkeypatch.setattr(table, "BATCH_ROWS", 2)


def pulled(url, text, folder):
    with connected("source", url, folder) as connection:
        rows = query.write_rows(connection, text, "2026-01", folder / "out.parquet")
        assert rows == query.count_rows(connection, text, "2026-01")
    return pq.read_table(folder / "out.parquet").to_pydict() if rows else None


def test_postgres_values_survive_batches_of_one_row(server, tmp_path):
    found = pulled(
        server,
        """select * from (values
            ('007', 123456789012345678901234::numeric, 10.00, null::int, null::date, '50%',
             '00000000-0000-0000-0000-00000000000a'::uuid, '2026-01-31 23:30'::timestamp),
            ('7', 9007199254740993, 1.234, 5, '2026-01-02', 'NA', null, null)
        ) v(code, id, price, late, day, word, uuid, seen) where :month::text = '2026-01';""",
        tmp_path,
    )
    assert found == {
        "code": ["007", "7"],
        "id": ["123456789012345678901234", "9007199254740993"],
        "price": [10.0, 1.234],
        "late": [None, 5],
        "day": [None, date(2026, 1, 2)],
        "word": ["50%", "NA"],
        "uuid": ["00000000-0000-0000-0000-00000000000a", None],
        "seen": [datetime(2026, 1, 31, 23, 30), None],
    }


def test_sqlite_cells_of_mixed_types_lose_nothing(tmp_path):
    (tmp_path / "company.db").touch()
    text = (
        "select 9007199254740993 id, 1 price, 7 code, :month m union all select 0.5, 2.5, '07', 1"
    )
    found = pulled("sqlite:///company.db", text, tmp_path)
    assert found["id"] == ["9007199254740993", "0.5"]
    assert (found["price"], found["code"]) == ([1.0, 2.5], ["7", "07"])


def test_postgres_is_read_through_a_cursor_on_the_server(server, tmp_path):
    text = "select count(*) as cursors from pg_cursors where name != '' and :month = '2026-01'"
    assert pulled(server, text, tmp_path) == {"cursors": [1]}


def test_no_rows_leave_no_file(url, tmp_path):
    assert pulled(url, "select 1 as id where :month = '1999-01' -- none", tmp_path) is None
    assert not (tmp_path / "out.parquet").exists()


def publish(url, name, month, ids, folder, **more):
    scores = {"customer_id": ids, "churn_probability": [1 / 3] * len(ids), **more}
    with connected("publish", url, folder) as connection, connection.begin():
        table.replace_month(connection, name, month, iter([pa.table(scores)]))


def rows(url, name, folder):
    with connected("publish", url, folder) as connection:
        return [
            tuple(row) for row in connection.execute(sa.select("*").select_from(sa.table(name)))
        ]


def test_a_month_replaces_only_itself_whatever_the_names_and_ids(url, tmp_path):
    name, ids = 'Scores"; drop table x; 100%', ["007", 'a,"b"\nc', "", None, "\\.", "\\N", "é"]
    publish(url, name, "2026-01", ["kept"], tmp_path)
    publish(url, name, "2026-02", ["replaced"], tmp_path)
    publish(url, name, "2026-02", ids, tmp_path)
    expected = [("2026-01", "kept", 1 / 3), *(("2026-02", each, 1 / 3) for each in ids)]
    assert sorted(rows(url, name, tmp_path), key=str) == sorted(expected, key=str)


def test_an_existing_table_gains_the_columns_that_the_scores_have_gained(url, tmp_path):
    name = 'Older"; 100%'
    publish(url, name, "2026-01", ["a"], tmp_path)
    months = pa.array([None], pa.float32())
    publish(url, name, "2026-02", ["b"], tmp_path, value=[2.5], months=months, offer=["call"])
    publish(url, name, "2026-03", ["c"], tmp_path, months=pa.array([1.5], pa.float32()))
    assert sorted(rows(url, name, tmp_path)) == [
        ("2026-01", "a", 1 / 3, None, None, None),
        ("2026-02", "b", 1 / 3, 2.5, None, "call"),
        ("2026-03", "c", 1 / 3, None, 1.5, None),
    ]


def test_a_failure_half_way_keeps_the_earlier_rows_and_quotes_no_customer(url, tmp_path):
    with connected("publish", url, tmp_path) as connection, connection.begin():
        connection.exec_driver_sql(
            "create table strict (month text, customer_id text check (length(customer_id) < 5), "
            "churn_probability float)"
        )
    publish(url, "strict", "2026-01", ["old"], tmp_path)
    with pytest.raises(UsageError, match=r"(?i)check constraint") as failure:
        publish(url, "strict", "2026-01", ["a", "b", "c", "C000017"], tmp_path)
    assert "C000017" not in str(failure.value)
    assert rows(url, "strict", tmp_path) == [("2026-01", "old", 1 / 3)]


def test_a_table_may_be_in_a_schema(server, tmp_path):
    with connected("publish", server, tmp_path) as connection, connection.begin():
        connection.exec_driver_sql('create schema "Marketing"')
    publish(server, "Marketing.scores", "2025-12", ["a"], tmp_path)
    publish(server, "Marketing.scores", "2026-01", ["a"], tmp_path, value=[1.0])
    text = 'select customer_id from "Marketing".scores where month = :month'
    assert pulled(server, text, tmp_path) == {"customer_id": ["a"]}


def test_only_an_outage_is_worth_waiting_for_and_no_error_shows_the_password(server, tmp_path):
    good, wrong = sa.make_url(server), sa.make_url(server).set(password="hunter2")
    shown = lambda url: url.render_as_string(hide_password=False)  # noqa: E731
    with connected("publish", server, tmp_path) as connection, connection.begin():
        connection.exec_driver_sql("create sequence unused")
        role = f"create role crowded login password '{good.password}' connection limit 0"
        connection.exec_driver_sql(role)
    for address, text, kind, words in [
        (shown(wrong.set(port=free_ports(1)[0])), "select :month", Unavailable, "not available"),
        (server, "select pg_terminate_backend(pg_backend_pid()), :month", Unavailable, "not avail"),
        (shown(wrong), "select :month", UsageError, "authentication failed"),
        (shown(wrong.set(username="stranger")), "select :month", UsageError, "pg_hba"),
        (shown(good.set(database="absent")), "select :month", UsageError, "does not exist"),
        (f"{server}?sslmode=require", "select :month", UsageError, "SSL"),
        (server, "select currval('unused'), :month", UsageError, "not yet defined"),
        (shown(good.set(username="crowded")), "select :month", Unavailable, "too many"),
        (server, "select :month from nowhere", UsageError, "does not exist"),
        (server, "select :month as a, 2 as a", UsageError, "'a' twice"),
        (server, "select :month, :year", UsageError, "year"),
        (shown(wrong).replace("hunter2", "x@hunter2"), "select :month", UsageError, "%40"),
        ("churn:hunter2", "select :month", UsageError, "not a SQLAlchemy URL"),
        (shown(wrong.set(drivername="nosuch")), "select :month", UsageError, "driver"),
        ("sqlite:///absent.db", "select :month", UsageError, "not there"),
    ]:
        with pytest.raises(kind, match=words) as failure:
            pulled(address, text, tmp_path)
        assert "hunter2" not in str(failure.value) and good.password not in str(failure.value)


@pytest.mark.parametrize(
    ("code", "message", "outage"),
    [
        (1054, "Unknown column 'moth' in 'where clause'", False),
        (1045, "Access denied for user 'churn'", False),
        (1049, "Unknown database 'analytic'", False),
        (1040, "Too many connections", True),
        (2003, "Can't connect to MySQL server on 'db'", True),
        (2013, "Lost connection to MySQL server during query", True),
    ],
)
def test_mysqls_errors_are_told_apart_by_their_numbers(code, message, outage):
    from sqlalchemy.dialects import mysql

    assert is_outage(mysql.dialect(), Exception(code, message)) == outage


def test_a_locked_sqlite_file_is_an_outage_and_a_column_named_locked_is_not(tmp_path):
    address = "sqlite:///company.db?timeout=0"
    with connected("publish", address, tmp_path) as writer:
        with pytest.raises(UsageError, match="no such column"):
            pulled(address, "select locked, :month", tmp_path)
        writer.exec_driver_sql("begin exclusive")
        with pytest.raises(Unavailable):
            pulled(address, "select :month from sqlite_master", tmp_path)


def ddl(dialect):
    statements = []
    engine = sa.engine.mock.MockConnection(dialect, lambda sql, *_: statements.append(sql))
    table._table("scores", pa.schema({"customer_id": pa.string()}), dialect).create(engine)
    return " ".join(str(each.compile(dialect=dialect)) for each in statements)


@pytest.mark.parametrize(
    ("name", "text"),
    [("mssql", "NVARCHAR(max)"), ("postgresql", "TEXT"), ("mysql", "TEXT"), ("sqlite", "TEXT")],
)
def test_a_new_table_holds_any_text_and_has_an_index_of_months(name, text):
    statements = ddl(import_module(f"sqlalchemy.dialects.{name}").dialect())
    assert f"customer_id {text}" in statements and "CREATE INDEX" in statements


@pytest.mark.parametrize("name", ["snowflake", "bigquery", "redshift"])
def test_a_column_store_is_asked_for_no_index(name):
    dialect = sa.engine.default.DefaultDialect()
    dialect.name = name
    assert "CREATE TABLE" in ddl(dialect) and "INDEX" not in ddl(dialect)
