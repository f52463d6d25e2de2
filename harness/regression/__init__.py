"""Timing today's code beside earlier code: that of a git revision, of a history, or of another run."""
