"""The flat tensors that the stages pass on, and the arithmetic on them."""
