"""What a design will take in time and memory, and whether that is allowed."""
