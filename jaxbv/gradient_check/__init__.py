"""`check_gradient`. `trials` tries a gradient at a point, `verdict` judges the trials, and `view` shows them.

`pytree`, for any function, and `linear`, for the linear model, each supply a cost, the points to try, and hints.
"""
