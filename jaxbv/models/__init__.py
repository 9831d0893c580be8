"""The families of models, behind one protocol, and a model that is fitted."""
