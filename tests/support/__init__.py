"""What the end-to-end tests, the recorder and the benchmark share."""
