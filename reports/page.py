"""A page, and the parts that it is built from."""

import os
import platform
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from importlib import metadata
from pathlib import Path
from typing import Literal, NamedTuple, Self

import jinja2

from ..analytic.atomic_write import write_atomically
from ..analytic.formatting import TextTable, escape_control_characters
from .plots.style import create_figure, render_data_url, use_page_style

# In inches. At the narrow width, a figure's text is about life-size on a phone.
NARROW_WIDTH, WIDE_WIDTH = 4.4, 9.2


def _escape_text(value: object) -> object:
    """Escape control characters in plain text. Markup, a subclass of str, is already done."""
    if type(value) is str and not value.isprintable():
        return "\n".join(map(escape_control_characters, value.split("\n")))
    return value


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    finalize=_escape_text,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Page:
    """One self-contained HTML page. A notebook displays it.

    Attributes
    ----------
    html : str
    """

    html: str = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the page atomically, and create its directory if necessary.

        Parameters
        ----------
        path : str or path-like

        Returns
        -------
        pathlib.Path
            `path`.

        Raises
        ------
        OSError
            If the file cannot be written. An existing file is then unchanged.
        """
        with write_atomically(path) as partial:
            partial.write_text(self.html, encoding="utf-8", errors="replace")
        return Path(path)

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        return (
            f'<iframe sandbox title="bayestwin report" srcdoc="{escape(self.html)}" '
            'style="width: 100%; height: 50rem; border: 0"></iframe>'
        )


class Images(NamedTuple):
    """A figure's data URLs: for a phone or one column, and for two columns if it spans them."""

    narrow: str
    wide: str | None


@dataclass(frozen=True)
class Panel:
    """A figure with a title and a caption. `draw` is called with `rows` axes, one above another."""

    title: str
    caption: str
    draw: Callable[..., object]
    is_wide: bool = False
    height: float = 2.9  # inches
    rows: int = 1
    images: Images | None = None  # set once the figure is drawn

    def render_images(self) -> Images:
        """Draw the figure. A wide one is also laid out narrow, or its text would be too small."""
        if self.images:
            return self.images
        with use_page_style():
            figure = create_figure()
            self.draw(*figure.subplots(self.rows, sharex=True, squeeze=False).flat)
            narrow = render_data_url(figure, NARROW_WIDTH, self.height)
            wide = render_data_url(figure, WIDE_WIDTH, self.height) if self.is_wide else None
        return Images(narrow, wide)

    def render(self) -> Self:
        """Return a copy that holds its images."""
        return replace(self, images=self.render_images())


@dataclass(frozen=True)
class Section:
    """A heading, followed by text, figures, tables and code, in that order."""

    title: str
    paragraphs: Sequence[str] = ()
    panels: Sequence[Panel] = ()
    tables: Sequence[TextTable] = ()
    code: str = ""

    def arrange_panels(self) -> list[Panel]:
        """Return the panels for two columns, widening the last one that would stand alone."""
        panels = list(self.panels)
        narrow = [k for k, panel in enumerate(panels) if not panel.is_wide]
        if len(narrow) % 2:
            panels[narrow[-1]] = replace(panels[narrow[-1]], is_wide=True)
        return panels

    def render(self) -> Self:
        """Return a copy whose panels hold their images."""
        return replace(self, panels=[panel.render() for panel in self.arrange_panels()])


@dataclass(frozen=True)
class Banner:
    """The page's conclusion. `status` sets its colour."""

    status: Literal["pass", "fail", "inconclusive", "found", "none"]
    label: str
    headline: str
    details: Sequence[str] = ()


def build_page(
    title: str,
    sections: Sequence[Section],
    *,
    banner: Banner | None = None,
    summaries: Mapping[str, Sequence[str]] | None = None,
    warnings: Sequence[str] = (),
    lead: Panel | None = None,
) -> Page:
    """Render a page. Its first screen has `banner`, `summaries` by heading, `warnings`, `lead`."""
    html = _TEMPLATES.get_template("page.html").render(
        title=title,
        sections=sections,
        banner=banner,
        summaries=summaries or {},
        warnings=warnings,
        lead=lead,
    )
    return Page(html)


def build_reproduction_section(
    code: str, seed: object = None, libraries: Sequence[str] = ()
) -> Section:
    """Build the last section of a page: `code`, `seed`, and the versions of `libraries`."""
    versions = [f"Python {platform.python_version()}"]
    for name in ("bayestwin", "numpy", "scipy", "matplotlib", *libraries):
        versions += [f"{name} {found.version}" for found in metadata.distributions(name=name)][:1]
    seed_note = [] if seed is None else [f"The seed was {seed}."]
    return Section("Repeat this", [*seed_note, f"Made with {', '.join(versions)}."], code=code)
