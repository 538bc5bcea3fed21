"""What every layer is made of: the base class, its inputs, and its traced functions."""
