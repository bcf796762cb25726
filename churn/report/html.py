"""Self-contained pages. A template extends `base.html`, and has `formats` as filters."""

import re
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from churn.formats import CODE, figure, joined, month_name, number, percent, plural
from churn.money import money, prefix, price, titled


def render_page(template: str, **context: object) -> str:
    return _amounts_unbroken(_environment().get_template(template).render(context))


def _amounts_unbroken(html: str) -> str:
    """A browser may break a line between a minus and a currency, so a loss reads as a gain."""
    if not prefix():
        return html
    amount = rf"(?P<amount>−?{re.escape(escape(prefix()))}\d+(?:[,.]\d+)*)"
    return re.sub(
        rf"<(svg|script|style|title)\b.*?</\1>|<[^>]*>|{amount}",
        lambda found: f'<span class="amount">{found[0]}</span>' if found["amount"] else found[0],
        html,
        flags=re.S,
    )


def prose(sentence: str) -> Markup:
    """Escaped, with commands and settings set as code."""
    return Markup(CODE.sub(r"<code>\1</code>", str(escape(sentence))))


def sections(html: str) -> dict[str, Markup]:
    """The id and the heading of each of a page's sections."""
    found = re.findall(r'<section id="([\w-]+)"[^>]*>\s*<h2>(.*?)</h2>', html, re.S)
    return {name: Markup(heading) for name, heading in found}


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("churn.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    formats = (figure, joined, money, month_name, number, percent, plural, price, prose, titled)
    environment.filters.update({each.__name__: each for each in (*formats, sections)})
    return environment
