"""Kinds of workload, as the runner meets them. `base` says what each must provide."""
