import pyarrow as pa
import pytest

from churn.data.reading.protected import attribute_of

FLAGS = ["0", "1"]


@pytest.mark.parametrize(
    ("name", "values", "attribute"),
    [
        ("RaceDesc", ["1", "2"], "ethnicity"),
        ("demo_1", ["White", "Asian", "Black or African American"], "ethnicity"),
        ("demo_2", ["Catholic", "Muslim", "None", "None", "None"], "religion"),
        ("demo_3", ["Male", "FEMALE", "unknown"], "gender"),
        ("demo_4", ["M", "F"], "gender"),
        ("demo_5", ["Diabetes", "Asthma", "None"], "health"),
        ("has_disability", FLAGS, "health"),
        ("Country of birth", ["FR", "DZ"], "nationality"),
        ("Sexual Orientation", FLAGS, "sexual orientation"),
        ("Geschlecht", FLAGS, "gender"),
        ("underwriting.age", [77.0, 72.0], "age"),
        ("Age (years)", ["34", "61"], "age"),
        ("AgeHH1", ["0", "48"], "age"),
        ("year_of_birth", ["1961", "1988"], "age"),
        ("Senior Citizen", FLAGS, "age"),
        ("Marital_Status", FLAGS, "marital status"),
    ],
)
def test_an_attribute_shows_in_the_name_or_in_the_values(name, values, attribute):
    assert attribute_of(name, pa.array(values)) == attribute


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("health_score", ["71", "20"]),
        ("account_health", ["Healthy", "At risk"]),
        ("autopay_disabled", FLAGS),
        ("orientation", ["portrait", "landscape"]),
        ("races_entered", ["1", "4"]),
        ("grace_period", FLAGS),
        ("usage", ["3", "40"]),
        ("subscription_age", ["3", "40"]),
        ("age", ["350", "720", "41"]),
        ("seniority", ["3", "4"]),
        ("birthday_offer_used", FLAGS),
        ("credit_union_member", FLAGS),
        ("colour", ["White", "Black", "Mixed"]),
        ("cuisine", ["Asian", "Indian", "Chinese"]),
        ("size", ["S", "M", "L"]),
        ("billing", ["W", "M"]),
        ("risk_profile", ["Conservative", "Independent"]),
        ("sign", ["Cancer", "Leo", "Aries"]),
        ("language", ["Chinese", "Arabic"]),
    ],
)
def test_what_only_sounds_like_one_is_not(name, values):
    assert attribute_of(name, pa.array(values)) is None
