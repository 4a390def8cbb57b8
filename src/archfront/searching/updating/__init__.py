"""A search that starts from an earlier run: `options`, then `heritage` and `planning`, and at the end `comparing`."""
