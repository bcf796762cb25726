import pytest
from hypothesis import given
from hypothesis import strategies as st

from churn.errors import UsageError
from churn.settings import Columns, Settings
from churn.store.config import config_text, parse_settings


def test_an_override_is_parsed_by_its_settings_type():
    overrides = [
        *("campaign.budget=1e3", "campaign.learn_save_rate=false", "campaign.max_contacts=none"),
        *("columns.churned=1", "columns.ignore=a b, c", "columns.kinds.Area.Code=none"),
    ]
    settings = parse_settings("[campaign]\nbudget = 5\nmax_contacts = 9\nincentive = 7", overrides)
    campaign, columns = settings.campaign, settings.columns
    assert (campaign.budget, campaign.learn_save_rate, campaign.incentive) == (1000, False, 7)
    assert campaign.max_contacts is None
    assert (columns.churned, columns.ignore) == (("1",), ("a b", "c"))
    assert columns.kinds == {"Area.Code": "none"}


def test_none_empties_a_list_but_may_be_the_value_of_a_label():
    overrides = ["columns.ignore=none", "columns.churned=None"]
    columns = parse_settings("[columns]\nignore = ['age']", overrides).columns
    assert (columns.ignore, columns.churned) == ((), ("None",))


@pytest.mark.parametrize(
    ("text", "overrides", "message"),
    [
        ("[campaign]\nsave_rat = 0.2", [], "Did you mean 'campaign.save_rate'"),
        ("[campain]\nbudget = 1", [], "Did you mean 'campaign.budget'"),
        ("[outcome]\nbudget = 1", [], "Did you mean 'campaign.budget'"),
        ("", ["budget=1"], "Did you mean 'campaign.budget'"),
        ("", ["campaign.budget=nan"], "campaign.budget cannot be 'nan'"),
        ("", ["outcome.source=flags"], "'future_flag'"),
        ("[campaign\n", [], "line 1"),
    ],
)
def test_a_wrong_setting_is_named_with_the_way_out(text, overrides, message):
    with pytest.raises(UsageError, match=message):
        parse_settings(text, overrides)


@given(st.lists(st.text(min_size=1), min_size=2, unique=True))
def test_any_column_name_survives_the_written_file(names):
    columns = Columns(id=names[0], ignore=names[1:], kinds=dict.fromkeys(names[1:], "none"))
    settings = Settings(columns=columns)
    assert parse_settings(config_text(settings, dict.fromkeys(names, "a\nremark"))) == settings
