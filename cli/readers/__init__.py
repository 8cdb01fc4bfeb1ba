"""Readers for tables (text, Excel, Parquet) and for a sampler's saved draws."""
