"""`examination.examine` runs the steps: `measuring` fills tables, and the rest read them."""
