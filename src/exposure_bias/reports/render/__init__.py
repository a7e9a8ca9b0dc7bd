"""Markdown, LaTeX and figures."""
