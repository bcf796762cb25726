import json

import pytest

from churn.errors import UsageError
from churn_tasks.webhook import Webhook
from tests.servers import stand_in

FIELDS = {"status": "published", "text": "Done.", "targets": 5}


def test_google_chat_gets_the_text_alone_and_others_every_field():
    body = Webhook("env:HOOK", "churn").body
    assert body("https://chat.googleapis.com/v1/spaces/A?key=k", FIELDS) == {"text": "churn: Done."}
    assert body("https://hooks.example/chat.googleapis.com", FIELDS) == {
        "name": "churn",
        "status": "published",
        "text": "churn: Done.",
        "targets": 5,
    }


@pytest.mark.parametrize(
    ("toml", "overrides"),
    [
        ("[campaign]\nincentiv = 5\n[schedule]\nwebhook = 'URL'", []),
        ("[campaign]\nincentive = five\n[schedule]  # Ours\nwebhook = 'URL'\ncron = 1 2", []),
        ("schedule.webhook = 'env:HOOK'\nschedule.timezone = 'Mars'", []),
        ("[campaign\n", ["schedule.webhook=URL"]),
    ],
)
def test_a_wrong_setting_is_posted_all_the_same(toml, overrides, tmp_path, monkeypatch):
    from churn_flows.monthly import monthly

    with stand_in(lambda _: (200, {}, b"")) as hook:
        monkeypatch.setenv("HOOK", hook.url)
        (tmp_path / "churn.toml").write_text(toml.replace("URL", hook.url))
        given = [each.replace("URL", hook.url) for each in overrides]
        with pytest.raises(UsageError):
            monthly(workspace=str(tmp_path), overrides=given)
    (notice,) = [json.loads(each.body) for each in hook.requests]
    assert (notice["status"], notice["flow"]) == ("failed", "churn-monthly")
    assert "A setting" in notice["text"]


def test_the_webhook_is_found_beside_the_data_and_can_be_turned_off(tmp_path):
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared" / "churn.toml").write_text(
        "[tracking]\nname = 'north'\nnmae = 1\n[schedule]\nwebhook = 'env:HOOK'"
    )
    stored = ["storage.url=shared"]
    assert Webhook.despite_errors(str(tmp_path), stored) == ("env:HOOK", "north")
    assert not Webhook.despite_errors(str(tmp_path), [*stored, "schedule.webhook=none"]).address
