"""Holds language models, their chat formats and their exports to Transformers."""
