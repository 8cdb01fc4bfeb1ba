"""Comparison of independent groups, as in an A/B test."""

from .comparison import compare_groups
from .result import GroupComparison, GroupDifference, GroupEstimate

__all__ = ["GroupComparison", "GroupDifference", "GroupEstimate", "compare_groups"]
