"""The presets, from table to tree and from tree to predictions, free of scikit-learn."""
