"""The charts' one style, and their way from Matplotlib to small SVG with real text."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from markupsafe import Markup
from matplotlib import rc_context, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

INK, MUTED, RULE = "#1c2733", "#5d6b7a", "#dfe4e9"
ACCENT, PALE, WARM, GREY = "#0b6b75", "#9fc9cd", "#c2571a", "#8d99a6"
PALETTE = (ACCENT, WARM, "#5b4b9e", "#3d8b37", "#b0447a", "#b38f00", "#2f6fc0", INK)

WIDTH = 4.7
"""Inches: at this width, text is legible on a phone and not too large in half a page."""

_STYLE: Any = {
    **{key: value for key, value in rcParamsDefault.items() if not key.startswith("backend")},
    "svg.fonttype": "none",
    "svg.hashsalt": "churn",
    "text.parse_math": False,
    "text.color": INK,
    "font.size": 9,
    "axes.labelcolor": MUTED,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "grid.color": RULE,
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "xtick.major.pad": 5,
    **{f"axes.spines.{side}": False for side in ("left", "right", "top")},
    **{f"{axis}tick.major.size": 0 for axis in "xy"},
    **{f"{axis}tick.labelcolor": MUTED for axis in "xy"},
}
_LETTERS = str.maketrans("0123456789", "ghijklmnop")


@contextmanager
def drawing(height: float, left: float, bottom: float = 0.48, top: float = 0.3) -> Iterator[Axes]:
    """Axes with margins in inches, which are fixed because layout engines are slow."""
    with rc_context(_STYLE), warnings.catch_warnings():
        # The reader's browser draws the text, with fonts that do have these glyphs.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = FigureCanvasSVG(Figure((WIDTH, height))).figure
        width = WIDTH - left - 0.2
        box = (left / WIDTH, bottom / height, width / WIDTH, (height - bottom - top) / height)
        yield figure.add_axes(box)


def svg_of(axes: Axes) -> Markup:
    """An `<svg>` element for a page. Call it within `drawing`."""
    buffer = io.StringIO()
    # Unlike `savefig`, this draws once and never lays out.
    blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    axes.figure.canvas.print_svg(buffer, metadata=blank)  # type: ignore[attr-defined]
    text = buffer.getvalue()
    return Markup(re.sub(r"<[^>]+>\s*", _tidy, text[text.index("<svg") :]))


def _tidy(match: re.Match[str]) -> str:
    """A tag without what would clash between charts, or could be mistaken for a customer's id."""
    tag = re.sub(r'(?<=<g) id="[^"]*"| xmlns(:\w+)?="[^"]*"', "", " ".join(match[0].split()))
    tag = re.sub(r"\b[mp][0-9a-f]{10}\b", lambda name: name[0].translate(_LETTERS), tag)
    tag = re.sub(r"font-family: [^;\"]*;? ?", "", tag)
    return re.sub(r"(\.\d\d)\d+", r"\1", tag)


def as_file(svg: str) -> bytes:
    """The element as a document of its own."""
    attributes = (
        'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        'font-family="Inter, system-ui, sans-serif"'
    )
    sized = re.sub(r'<svg width="[^"]*" height="[^"]*"', '<svg width="720"', str(svg), count=1)
    return sized.replace("<svg", f"<svg {attributes}", 1).encode()


def label(text: str, longest: int = 26) -> str:
    """A user's text, cut to fit, without the control characters that XML forbids."""
    text = "".join(char if char.isprintable() else " " for char in text)
    end = longest // 3  # Long names often differ only at their ends.
    return text if len(text) <= longest else f"{text[: longest - end - 1]}…{text[-end:]}"
