"""The numbers of a diagnosis. `examination.examine` runs its steps in order, and each other file is one of them."""
