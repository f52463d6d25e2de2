"""What a sweep found: its curves, and the capacity that is enough."""
