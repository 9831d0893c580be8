"""Ridge regression in closed form, for every λ from one factorisation."""
