"""The periodogram, and the search for a period."""
