"""The terms of the linear models: each builder turns a subset's rows into a design."""
