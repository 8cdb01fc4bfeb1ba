"""The colours and Matplotlib style of a page, and rendering a figure to an image."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Blue is always the exact posterior, and orange the draws. All are safe for colour blindness.
BLUE, ORANGE, GREEN, PURPLE, GREY, TEXT_COLOR = (
    "#1d63b5", "#dd7411", "#16917a", "#9a4fa8", "#7b8794", "#1f2933",
)  # fmt: skip

DOTS_PER_INCH = 180
_FALLBACK_FONTS = ("Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic")
_STYLE = {
    "font.size": 10,
    "text.color": TEXT_COLOR,
    "axes.prop_cycle": cycler(color=[BLUE, ORANGE, GREEN, PURPLE, GREY, TEXT_COLOR]),
    "axes.edgecolor": "#b8c0c9",
    "axes.labelcolor": TEXT_COLOR,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 6),
    "axes.formatter.offset_threshold": 5,
    "xtick.color": "#b8c0c9",
    "ytick.color": "#b8c0c9",
    "xtick.labelcolor": "#4a5663",
    "ytick.labelcolor": "#4a5663",
    "axes.titley": 1.0,  # or each draw measures every tick label to place a title
    "lines.linewidth": 1.6,
    "agg.path.chunksize": 500,
}


@contextmanager
def use_page_style() -> Iterator[None]:
    """Apply the page's style in place of the user's rcParams, and restore those afterwards."""
    installed = set(font_manager.get_font_names())
    fonts = ["DejaVu Sans", *(name for name in _FALLBACK_FONTS if name in installed)]
    style: Any = ["default", _STYLE, {"font.family": fonts}]
    with matplotlib.style.context(style), warnings.catch_warnings():
        # The page's text shows such a name in full, in the browser's fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        warnings.filterwarnings("ignore", "Matplotlib currently does not support")
        yield


def create_figure() -> Figure:
    """Create a figure outside pyplot, so that it needs no backend and no closing."""
    return Figure(dpi=DOTS_PER_INCH)


def render_data_url(figure: Figure, width: float, height: float) -> str:
    """Render `figure` at a size in inches. A raster's size does not grow with the point count."""
    canvas, image = FigureCanvasAgg(figure), io.BytesIO()
    figure.set_size_inches(width, height)
    figure.tight_layout(pad=0.4)
    canvas.print_webp(image, pil_kwargs={"quality": 82, "method": 1})
    return "data:image/webp;base64," + base64.b64encode(image.getvalue()).decode()
