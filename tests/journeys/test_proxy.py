"""The installed command behind a company's proxy."""

import json

from tests.servers import stand_in


def test_a_run_sends_the_proxy_its_webhook_and_nothing_else(churn, months):
    settings = ["--set", "cluster.address=local", "--set", "schedule.webhook=http://hook.invalid/"]
    with stand_in(lambda _: (502, {}, b"")) as proxy:
        env = dict.fromkeys(["HTTP_PROXY", "https_proxy", "ALL_PROXY"], proxy.url)
        env |= dict.fromkeys(["PREFECT_API_URL", "NO_PROXY", "no_proxy"], "")
        run = churn.start("run", months["2025-01"], *settings, env=env)
        _, said = run.communicate()
    assert run.returncode == 0, said
    assert [each.path for each in proxy.requests] == ["http://hook.invalid/"]
    assert json.loads(proxy.requests[0].body)["status"] == "published"
