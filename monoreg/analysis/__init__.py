"""Questions put to a posterior. Each takes the `Result` first."""
