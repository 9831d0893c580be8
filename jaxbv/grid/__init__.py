"""Which rows form each cell of a sweep, the fitters that fill the cells, and how their work is batched."""
