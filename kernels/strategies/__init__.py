"""Freeing strategies, one to a file. Each defines `drop(root, parameter)`; `catalog` lists them."""
