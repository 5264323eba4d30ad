"""The model, the sample, the constraints and the parameter table built from them."""
