"""Shows results to people and programs."""
