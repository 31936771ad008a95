"""A network as data: its graph, the steps that it is lowered to, and the builder of those."""
