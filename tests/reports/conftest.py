"""Fixtures for pages. Exact draws replace NUTS's, whose compilation is slow."""

from html.parser import HTMLParser

import pytest


def _draw_chains(exact, chains=4, draws=250):
    values = exact.draw(chains * draws, seed=1)
    return {name: v.reshape(chains, draws, *v.shape[2:]) for name, v in values.items()}


class ParsedPage(HTMLParser):
    """The status, text, figure titles and table rows of a page."""

    def __init__(self, page):
        super().__init__()
        self.page, self.status, self.has_warning = page, None, False
        self.tags, self.figures, self.rows, self._text_nodes = set(), [], [], []
        self.feed(page.html)
        self.text = " ".join(" ".join(self._text_nodes).split())

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.tags.add(tag)
        self.status = attrs.get("data-status", self.status)
        self.has_warning |= attrs.get("id") == "misfit"
        if tag == "img":
            self.figures.append(attrs["alt"])
        if tag == "tr":
            self.rows.append([])

    def handle_data(self, data):
        if self.lasttag != "style":
            self._text_nodes.append(data)
        if self.lasttag in ("th", "td") and data.strip():
            self.rows[-1].append(data)

    def get_row_numbers(self, label):
        """Return the numbers of the first table row with `label`."""
        cells = next(row[1:] for row in self.rows if row[0] == label)
        return [float(cell.replace("−", "-").replace(",", "")) for cell in cells]


@pytest.fixture(scope="session")
def draw_chains():
    return _draw_chains


@pytest.fixture(scope="session")
def parse_page():
    return ParsedPage


@pytest.fixture
def skip_rasterization(monkeypatch):
    """Draw each figure on its axes, but skip the slow layout and encoding."""
    monkeypatch.setattr("bayestwin.reports.page.render_data_url", lambda *_: "data:,")
