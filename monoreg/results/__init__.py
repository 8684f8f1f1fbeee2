"""A posterior as labelled data, its diagnostics, and its file."""
