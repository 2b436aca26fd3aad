"""What transformers answers in fp32, recorded so that the tests need no PyTorch."""
