"""A network as a plain graph with shapes and costs, and the builders that make one."""
