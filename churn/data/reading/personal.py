"""Personal data that shows in a column's values, whatever its heading."""

import pyarrow as pa
import pyarrow.compute as pc

# No name that is also a well-known place, such as Charlotte, Sofia or Victoria.
_FIRST_NAMES = """
aaron adam adrian ahmed aisha alan albert alberto alejandro alessandro alex alexander ali alice
amanda amit amy ana andrea andreas andrew angela ann anna anne anthony antonio ashley ayşe
barbara ben benjamin betty bob brandon brenda brian bruno camila carl carlos carmen carol
catherine charles chloe chris christine christopher claire claudia cynthia daniel david deborah
dennis diana diego donald donna dorothy edward elena elizabeth emily emma eric eva fatima fatma
felix fernando francesco francisco frank gabriel gary george giovanni giulia giuseppe grace greg
hannah hans harry heather helen henry hiroshi ibrahim isabel ivan jack jacob james jane janet
jason javier jean jeffrey jennifer jessica joão joe john jonathan jorge jose josé joseph joshua
juan julia julie justin karen kate katarzyna kathleen kelly kenneth kevin kimberly larry laura
lauren lena leo liam linda lisa luca lucas lucia lucy luis lukas manuel marco margaret maria
maría marie mario mark marta martin mary matthew mehmet melissa mia michael michelle miguel mike
mohamed mohammed monika muhammad mustafa nancy natalia nicholas nicole noah olga oliver olivia
omar pablo pamela patricia patrick paul pedro peter pierre piotr priya rachel rafael rahul raj
rebecca richard robert roberto ronald rosa ruth ryan sabine sam samantha samuel sandra sara
sarah scott sergei sharon simon sophia sophie stefan stephanie stephen steven susan thomas
timothy tom ursula wei william wolfgang yuki zoe александр алексей анна андрей дмитрий елена
иван мария наталья ольга сергей татьяна
"""
_TITLED = r"^(dear|hi|hello|mrs?|ms|miss|dr|herr|frau|sra?|mme)\.? \pL{2,}"
_FEW_PEOPLE = 5
_NATIONAL_DIGITS = 9


def holds_first_names(cells: pa.Array) -> bool:
    """Whether many cells are common first names, or start as `Dear Ann` and `Mr Smith` do."""
    texts = pc.utf8_lower(cells.drop_null())
    common = pc.is_in(texts, pa.array(_FIRST_NAMES.split()))
    people = texts.filter(pc.or_(common, pc.match_substring_regex(texts, _TITLED)))
    return len(people.unique()) >= _FEW_PEOPLE and len(people) > 0.1 * len(texts)


def holds_long_codes(values: pa.Array) -> bool:
    """Whether whole numbers are written as national and account numbers are.

    Those have nine digits or more, and one length. Amounts differ in length or are round, and
    Unix times start with 1.
    """
    digits = pc.replace_substring_regex(values, r"\D", "")
    lengths = pc.binary_length(digits)
    longest = pc.max(lengths).as_py()
    signs = [
        pc.equal(lengths, longest),
        pc.invert(pc.ends_with(digits, "0")),
        pc.invert(pc.match_substring_regex(values, r"^-|^1[0-8]\d{8}(\d{3})?$")),
    ]
    return longest >= _NATIONAL_DIGITS and all(pc.mean(each).as_py() > 0.7 for each in signs)
