"""What the passes need to know about a function. Nothing here changes a program."""
