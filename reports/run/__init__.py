"""The parts that the page of every run has, whatever question it answers."""
