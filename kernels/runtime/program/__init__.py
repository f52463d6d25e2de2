"""What compiled programs call. It is compiled once, and LLVM inlines it into each of them."""
