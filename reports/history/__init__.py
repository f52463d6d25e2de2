"""The site of a history."""
