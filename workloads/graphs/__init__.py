"""Object graphs: generated or read from users' files, with their placement and their expected outcome."""
