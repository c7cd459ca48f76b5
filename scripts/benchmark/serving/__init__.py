"""Measures onmt-serve on the loopback address, and checks it with real clients."""
