"""The fitters of models that are linear in θ."""
