"""Measures the translation of catalogues, tagged text and pages against real ones."""
