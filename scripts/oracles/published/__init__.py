"""Holds the families of published models, their tokenizers and their exports to Transformers."""
