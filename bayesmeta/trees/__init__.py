"""Multinomial processing trees: model files, restrictions and their likelihood."""
