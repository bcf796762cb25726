import numpy as np
import pytest
from upath import UPath

from churn.campaign.optouts import opted_out
from churn.data.reading.accounts import person_keys
from churn.data.reading.ingest import ingest
from churn.data.reading.matching import CustomerIndex
from churn.data.reading.optouts import is_opt_out_column, is_opt_out_file
from churn.data.reading.schema import ID, schema_of
from churn.errors import ChurnError, Refusal, UsageError
from churn.settings import Columns, Reading


@pytest.fixture
def blocked(tmp_path):
    def blocked(extract, opt_outs=None, check=True, before=None, **columns):
        """The ids of the extract's rows that may not be contacted."""
        folder, schema = UPath(tmp_path), schema_of(Columns(id="id", **columns), Reading())
        months = []
        for name, text in {"now": extract, "before": before or extract}.items():
            (folder / f"{name}.csv").write_text(text)
            typed = ingest(folder / f"{name}.csv", schema, folder / name)[""]
            months.append(CustomerIndex(typed, schema.account))
        (folder / "dnc.csv").write_text(opt_outs or "")
        people, _ = opted_out([folder / "dnc.csv"], months, schema, check)
        rows = months[0].extract.read()
        return set(rows[ID].filter(np.isin(person_keys(rows, schema.account), people)).to_pylist())

    return blocked


@pytest.mark.parametrize(
    ("customers", "opt_outs", "expected"),
    [
        ("100925.0 100926.0", "100925", "100925.0"),
        ("100925 100926", "100925.0", "100925"),
        ("100925 100926", "100925.000", "100925"),
        ("0012 0013", "12.0", "0012"),
        ("12 13", "0012", "12"),
        ("7590-VHVEG 5575-GNVDE", "7590vhveg", "7590-VHVEG"),
        ("+4477001 +4477002", "'+4477001", "+4477001"),
        ("007 07 8", "7", "007 07"),
        ("007 7 8", "7", "007 7"),
        ("007 7 8", "007", "007"),
        ("aB1 Ab1", "aB1", "aB1"),
        ("aB1 Ab1", "AB1", "aB1 Ab1"),
    ],
)
def test_an_opt_out_blocks_every_customer_whom_it_could_mean(
    blocked, customers, opt_outs, expected
):
    extract = "id,x\n" + "".join(f"{each},1\n" for each in customers.split())
    assert blocked(extract, f"customer_id\n{opt_outs}\n") == set(expected.split())


@pytest.mark.parametrize("opt_outs", ["id\ns1\n", "owner\nann\n", "customer_id\nAnn\n"])
def test_an_opt_out_blocks_all_of_a_persons_subscriptions(blocked, opt_outs):
    extract = "id,owner\ns1,Ann\ns2,Ann\ns3,Bob\ns4,\n"
    assert blocked(extract, opt_outs, account="owner", kinds={"owner": "none"}) == {"s1", "s2"}


@pytest.mark.parametrize(
    ("opt_outs", "spellings"),
    [("C001\n2\n", "'C002'.*'2'"), ("".join(f"{n}@x.org\n" for n in "abcde"), "'C00.*'a@x.org'")],
)
def test_opt_outs_that_miss_their_customers_stop_the_run(blocked, opt_outs, spellings):
    extract = "id,x\nC001,1\nC002,1\n"
    with pytest.raises(Refusal, match=spellings):
        blocked(extract, opt_outs)
    assert "C002" not in blocked(extract, opt_outs, check=False)


@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        ("category", "Yes,no,,asked"),
        ("number", "1,0,,1"),
        ("none", "Y,N,,true"),
        ("date", "2026-01-02,,,2025-03-04"),
    ],
)
def test_a_column_of_the_extract_opts_out_with_anything_but_a_no(blocked, kind, cells):
    rows = "".join(f"{name},{cell}\n" for name, cell in zip("abcd", cells.split(","), strict=True))
    assert blocked("id,Do Not Contact\n" + rows, kinds={"Do Not Contact": kind}) == {"a", "d"}
    with pytest.raises(UsageError, match="new column 'Do Not Contact'"):
        blocked("id,Do Not Contact\n" + rows)


def test_opt_outs_are_known_by_their_usual_names():
    files = ["do-not-contact.csv", "do_not_contact (1).csv", "do_not_contact_2025-04.csv"]
    files += ["2025-04 Do Not Contact.xlsx", "Copy of DNC.csv", "opt_outs.txt", "don't call.csv"]
    files += ["marketing_opt_outs.csv", "customers_do_not_call.csv"]
    others = ["2025-04.csv", "~$do_not_contact.xlsx", "customers_without_optouts_2025-04.csv"]
    assert list(filter(is_opt_out_file, files + others)) == files
    columns = [
        "do_not_contact",
        "DoNotCall",
        "Opted out?",
        "opt_out_date",
        "do_not_contact_ind",
        "marketing_opt_out",
    ]
    assert list(filter(is_opt_out_column, [*columns, "OptOutMailings", "contacts"])) == columns


ACCOUNTS = {"account": "owner", "kinds": {"owner": "none"}}


def test_an_opt_out_under_an_ended_subscription_covers_its_person(blocked):
    now, before = "id,owner\ns2,Ann\ns3,Bob\n", "id,owner\ns1,Ann\ns3,Bob\n"
    assert blocked(now, "id\ns1\n", before=before, **ACCOUNTS) == {"s2"}


def test_accounts_that_differ_in_case_or_are_placeholders_are_not_one_person(blocked):
    extract = "id,owner\ns1,1aB\ns2,1Ab\ns3,0\ns4,0\ns5,Unknown\ns6,Unknown\n"
    assert blocked(extract, "id\ns1\ns3\ns5\n", **ACCOUNTS) == {"s1", "s3", "s5"}


def test_a_file_with_answers_blocks_all_but_those_who_said_no(blocked):
    opt_outs = "id,do_not_contact\na,yes\nb,no\nc,\n"
    assert blocked("id,x\na,1\nb,1\nc,1\n", opt_outs) == {"a", "c"}


@pytest.mark.parametrize(
    ("opt_outs", "cause"),
    [("id\n4000123412341230\n", "'4000123412341234'"), ("id,email\n,a@x.org\n", "line 2")],
)
def test_an_opt_out_that_lost_its_last_digits_or_its_id_stops_the_run(blocked, opt_outs, cause):
    with pytest.raises(Refusal, match=cause):
        blocked("id,x\n4000123412341234,1\n", opt_outs)


@pytest.mark.parametrize(
    ("kind", "marked", "others", "cause"),
    [
        ("none", "N", "N", "6 customers who had opted out"),
        ("none", "", "", "6 customers who had opted out"),
        ("none", "blocked", "ok", "every customer marked"),
        ("number", "Y", "0", "no number"),
    ],
)
def test_a_column_that_was_reset_or_recoded_stops_the_run(blocked, kind, marked, others, cause):
    def extract(marked, others):
        return "id,dnc\n" + "".join(f"c{n},{marked if n < 6 else others}\n" for n in range(99))

    with pytest.raises(ChurnError, match=cause):
        blocked(extract(marked, others), before=extract(1, 0), kinds={"dnc": kind})
