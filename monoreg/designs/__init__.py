"""Study designs beyond independent rows: matched sets, sampling weights and imputed tables."""
