"""L-BFGS for any smooth loss, with many λ in step."""
