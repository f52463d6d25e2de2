"""Drawing plots with seaborn. Only `isolation` may be imported by a process that is not drawing."""
