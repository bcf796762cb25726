import os

import httpx
import pytest
import requests

from churn_tasks.proxies import bypass_proxy_on_loopback
from tests.servers import stand_in


@pytest.fixture
def environment(monkeypatch):
    clean = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    monkeypatch.setattr(os, "environ", clean)
    return clean


@pytest.mark.parametrize("name", ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"])
@pytest.mark.parametrize("exceptions", [{}, {"NO_PROXY": "a.invalid"}, {"no_proxy": ""}])
def test_only_other_hosts_are_reached_through_the_proxy(environment, name, exceptions):
    with (
        stand_in(lambda _: (200, {}, b"proxy")) as proxy,
        stand_in(lambda _: (200, {}, b"ours")) as ours,
    ):
        environment |= {name: proxy.url, **exceptions}
        bypass_proxy_on_loopback()
        for get in (httpx.get, requests.get):
            assert get(ours.url).text == "ours"
            assert get("http://hooks.invalid/").text == "proxy"


@pytest.mark.parametrize(
    ("before", "after"), [("*", "*"), (".corp,localhost", ".corp,localhost,127.0.0.1")]
)
def test_the_users_own_exceptions_stay(environment, before, after):
    environment |= {"HTTP_PROXY": "http://127.0.0.1:1", "NO_PROXY": before}
    bypass_proxy_on_loopback()
    assert environment["NO_PROXY"] == environment.get("no_proxy", after) == after
