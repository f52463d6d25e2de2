"""What was measured: run folders, statistics and history."""
