"""The shipped programs, as IR and as Lean source."""
