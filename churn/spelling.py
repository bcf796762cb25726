"""What counts as the same name, the same category, or a blank, spelt another way."""

import unicodedata

# The words for a blank, in lower case.
NULLS = frozenset({"", "null", "nan", "<na>", "\\n"})
"""What programs write for a blank."""
NULLS_OR_CATEGORIES = frozenset({"na", "none"})
"""What they also write, but is a region or a plan as often as a blank."""
NOT_AVAILABLE = frozenset({"n/a", "#n/a"})
NO_ANSWER = NULLS | NULLS_OR_CATEGORIES | NOT_AVAILABLE | {"unknown", "?"}
"""All of those, and what people write where they do not know."""


def category_key(text: str) -> str:
    """A category without its case and spacing."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def name_key(name: str) -> str:
    """A column's name without its case, spacing and underscores.

    Every rule that looks at names reads this form, so that respelling a header changes nothing.
    """
    return category_key(name).replace("_", "")
