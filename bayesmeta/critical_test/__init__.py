"""Kellen and Klauer's tests of signal detection against two-high-threshold theory, on ratings and on ranks."""
