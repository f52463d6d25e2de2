"""What drives a measurement: the command line, suite files, planning and workers."""
