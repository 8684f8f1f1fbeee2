"""Formula text to a tree of terms, and the allow-listed evaluator of its expressions."""
