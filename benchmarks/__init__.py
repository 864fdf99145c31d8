"""Measures Feedline beside other data loaders. Run it with `./dev bench`."""
