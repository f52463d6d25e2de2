"""What is freed or run: object graphs and programs, as plain data."""
