"""Compares the transforms with outside tools."""
