"""Running a program in plain Python, as the oracle for compiled code."""
