"""Which rows form each cell of a sweep, and how the cells are batched over memory and devices."""
