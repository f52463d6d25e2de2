"""Seeded generators of graphs. In all of them children precede parents, as a program builds them."""
