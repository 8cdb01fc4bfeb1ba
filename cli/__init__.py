"""The `bayestwin` command."""
