"""The models of one participant's responses, one per file."""
