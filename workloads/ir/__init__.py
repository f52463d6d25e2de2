"""A reference-counting IR: a superset of the text that Lean 4.33 prints for `compiler.ir.result`."""
