"""Conversion and validation of arguments and data."""
