"""What is assumed of Prefect's internals."""

import pickle

from prefect import context
from prefect.settings import get_current_settings, temporary_settings

from churn_tasks import prefect_settings

URL = "http://127.0.0.1:1/api"


def test_a_change_to_the_environment_can_be_read_after_the_import(monkeypatch):
    monkeypatch.setattr(context, "GLOBAL_SETTINGS_CONTEXT", context.GLOBAL_SETTINGS_CONTEXT)
    monkeypatch.setenv("PREFECT_API_URL", URL)
    prefect_settings.read_again()
    assert get_current_settings().api.url == URL


def test_the_settings_and_their_secrets_reach_a_worker():
    with temporary_settings({"api.url": URL, "api.auth_string": "me:hunter2"}):
        with prefect_settings.for_dask():
            with_a_task = context.serialize_context()["settings_context"]
        sent = pickle.dumps([with_a_task, prefect_settings.packed()])
    for settings in pickle.loads(sent):
        with prefect_settings.unpacked(settings):
            api = get_current_settings().api
            assert (api.url, api.auth_string.get_secret_value()) == (URL, "me:hunter2")
