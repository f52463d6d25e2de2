"""The IR as text: reading it and printing it."""
