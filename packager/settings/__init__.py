"""The settings model, its layers, variants and the plan."""
