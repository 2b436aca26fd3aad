"""What tests/gpu/bundle carries to a GPU machine, and runs there."""
