"""Files to tables, and tables to the columns that a model can use."""
