"""Figures, HTML pages and the worked examples.

Each name is imported on first use, so that a page loads only the libraries that it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .comparison_page import comparison_report as comparison_report
    from .examples import examples_report as examples_report
    from .fit_page import prerender as prerender
    from .fit_page import render_fit_result as render_fit_result
    from .fit_report import report as report
    from .page import Page as Page
    from .plots.components import plot_components as plot_components
    from .plots.cross_validation import plot_cross_validation as plot_cross_validation
    from .plots.data_histogram import plot_data as plot_data
    from .plots.distributions import plot_posterior as plot_posterior
    from .plots.effects import plot_effect as plot_effect
    from .plots.envelope import plot_envelope as plot_envelope
    from .plots.forest import plot_forest as plot_forest
    from .plots.moment_errors import plot_agreement as plot_agreement
    from .plots.periodogram import plot_folded as plot_folded
    from .plots.periodogram import plot_periodogram as plot_periodogram
    from .plots.regression import plot_fit as plot_fit
    from .plots.residuals import plot_quantiles as plot_quantiles
    from .plots.residuals import plot_residuals as plot_residuals
    from .spectrum_page import spectrum_report as spectrum_report

_MODULE_BY_NAME = {
    "Page": "page",
    "comparison_report": "comparison_page",
    "examples_report": "examples",
    "plot_agreement": "plots.moment_errors",
    "plot_components": "plots.components",
    "plot_cross_validation": "plots.cross_validation",
    "plot_data": "plots.data_histogram",
    "plot_effect": "plots.effects",
    "plot_envelope": "plots.envelope",
    "plot_fit": "plots.regression",
    "plot_folded": "plots.periodogram",
    "plot_forest": "plots.forest",
    "plot_periodogram": "plots.periodogram",
    "plot_posterior": "plots.distributions",
    "plot_quantiles": "plots.residuals",
    "plot_residuals": "plots.residuals",
    "prerender": "fit_page",
    "render_fit_result": "fit_page",
    "report": "fit_report",
    "spectrum_report": "spectrum_page",
}
__all__ = list(_MODULE_BY_NAME)  # pyright: ignore[reportUnsupportedDunderAll]


def __getattr__(name: str) -> object:
    if name == "examples":
        return import_module(".examples", __name__)
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULE_BY_NAME[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*_MODULE_BY_NAME, "examples"]
