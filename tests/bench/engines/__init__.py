"""The engines of the race. Each imports its library only inside its own process."""
