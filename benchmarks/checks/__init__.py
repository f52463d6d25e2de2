"""Random programs and oracles. The long checks here use them at length, and the tests briefly."""
