"""Twelve worked examples. Each is a function that takes another N, σ, τ₀, K or seed."""

from ..page import Page, Section, build_page, build_reproduction_section
from .example import Example, format_call
from .model_complexity import bias_and_variance, rising_degree, training_and_test
from .ridge import ridge_path
from .scalar_models import choosing_a_prior, coin_flips, shrinkage
from .smoothing import fourier_priors, smoothing_kernel
from .spectra import leakage, orthogonality, periodogram_by_regression

EXAMPLES = (
    coin_flips,
    choosing_a_prior,
    shrinkage,
    ridge_path,
    fourier_priors,
    smoothing_kernel,
    rising_degree,
    training_and_test,
    bias_and_variance,
    orthogonality,
    leakage,
    periodogram_by_regression,
)

__all__ = [
    "EXAMPLES",
    "Example",
    "bias_and_variance",
    "choosing_a_prior",
    "coin_flips",
    "examples_report",
    "fourier_priors",
    "leakage",
    "orthogonality",
    "periodogram_by_regression",
    "ridge_path",
    "rising_degree",
    "shrinkage",
    "smoothing_kernel",
    "training_and_test",
]


def examples_report() -> Page:
    """Render all twelve examples, each with the call that repeats it.

    Returns
    -------
    Page
    """
    sections = []
    for number, function in enumerate(EXAMPLES, start=1):
        example, call = function(), f"examples.{format_call(function)}"
        sections.append(
            Section(f"{number}. {example.title}", example.paragraphs, example.panels, code=call)
        )
    return build_page(
        "Twelve worked examples",
        [*sections, build_reproduction_section("bayestwin examples")],
        summaries={
            "What they show": [
                "How a prior and data combine, what a prior does to a curve, how to tell that a "
                "model is too flexible, and why a spectrum is a regression. Every fit is exact."
            ],
            "Try your own numbers": [
                "In Python, write “from bayestwin.reports import examples”, then copy the call "
                "under any example and change it. The text and the figures follow your numbers."
            ],
        },
    )
