"""The fitted tree: its arrays, its names and values, and how rows are routed."""
