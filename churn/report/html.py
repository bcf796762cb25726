"""Self-contained pages. A template extends `base.html`, and has `formats` as filters."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from churn.formats import CODE, figure, joined, month_name, number, percent, plural


def render_page(template: str, **context: object) -> str:
    return _environment().get_template(template).render(context)


def prose(sentence: str) -> Markup:
    """Escaped, with commands and settings set as code."""
    return Markup(CODE.sub(r"<code>\1</code>", str(escape(sentence))))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("churn.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    formats = (figure, joined, month_name, number, percent, plural, prose)
    environment.filters.update({each.__name__: each for each in formats})
    return environment
