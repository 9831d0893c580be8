"""The two checks behind `check_gradient`: `linear` for the linear model's formulas, and `pytree` for any function."""
