"""Prediction intervals, from a summary of a model's out-of-fold residuals.

A residual is taken to be a scale times a draw from one distribution, as in normalised conformal prediction (Lei et
al., 2018). The scale is a product of factors.
"""
