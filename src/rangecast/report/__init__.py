"""Figures and the HTML page, made from plain tables and arrays."""
