"""The HTML template and the style sheet of every page."""
