"""The plots that serve every family, and what plots are made of."""
