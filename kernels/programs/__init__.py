"""What is done with IR programs: verifying, interpreting, optimising and compiling them."""
