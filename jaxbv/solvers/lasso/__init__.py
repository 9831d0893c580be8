"""The lasso and the elastic net, along a path of λ."""
