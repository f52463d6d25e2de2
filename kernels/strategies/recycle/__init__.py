"""A loop for the small cascades of real programs, and bins that hand the newest freed block out first."""
