"""The race against other engines. tests/bench/run starts it."""
