"""Suites as the JSON that Great Expectations stores and engineers edit."""

import json
from collections.abc import Iterable
from typing import Any

import great_expectations.expectations as gxe
from great_expectations import ExpectationSuite
from great_expectations.expectations.expectation import Expectation

from churn.errors import UsageError

Entry = dict[str, Any]
"""One expectation as stored: its `type`, `kwargs` and `meta`."""

_CLASSES = {name.lower(): each for name, each in vars(gxe).items() if name.startswith("Expect")}


def write_suite(name: str, expectations: Iterable[Expectation]) -> str:
    return text_of({"name": name, "expectations": entries_of(expectations)})


def entries_of(expectations: Iterable[Expectation]) -> list[Entry]:
    document: Any = ExpectationSuite("entries", list(expectations)).to_json_dict()
    return list(document["expectations"])


def text_of(document: dict[str, Any]) -> str:
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def read_suite(suite: str, file: str) -> list[Entry]:
    """The suite's expectations, each known to be well formed."""
    try:
        document = json.loads(suite)
        # Given entries, ExpectationSuite would log a malformed one and carry on without it.
        built = [expectation_of(entry) for entry in document["expectations"]]
        ExpectationSuite(**{**document, "expectations": []})
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise UsageError(
            f"{file} is not a Great Expectations suite ({cause}). "
            "Correct it, or delete it to have it written afresh."
        ) from error
    return entries_of(built)


def expectation_of(entry: Entry) -> Expectation:
    """Builds the expectation without its `id`, which would tie it to the suite it was saved in."""
    kind = _CLASSES.get(entry["type"].replace("_", ""))
    if kind is None:
        raise ValueError(f"{entry['type']} not found")
    others = {key: entry[key] for key in entry.keys() - {"type", "kwargs", "id"}}
    expectation: Expectation = kind(**others | entry["kwargs"])
    return expectation


def columns_of(entry: Entry) -> list[str]:
    """The columns whose values an expectation is about."""
    arguments = entry["kwargs"]
    single = [arguments[key] for key in ("column", "column_A", "column_B") if key in arguments]
    several = () if entry["type"].startswith("expect_table_") else arguments.get("column_list", ())
    return [*single, *several]


def check_of(entry: Entry) -> str:
    """The name of a finding: the product's own for a check that it wrote, else the type."""
    return str((entry.get("meta") or {}).get("check", entry["type"]))


def in_words(entry: Entry) -> str:
    """What is expected, such as "values to be between (min_value 0, max_value 1)"."""
    if entry.get("description"):
        return str(entry["description"])
    terms = [
        f"{key} {json.dumps(value, ensure_ascii=False, default=str)}"
        for key, value in entry["kwargs"].items()
        if key != "column"
    ]
    words = str(entry["type"]).removeprefix("expect_").removeprefix("column_").replace("_", " ")
    return f"{words} ({', '.join(terms)})" if terms else words
