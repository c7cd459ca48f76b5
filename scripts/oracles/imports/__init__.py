"""Holds onmt-model import to the toolkits whose models it reads."""
