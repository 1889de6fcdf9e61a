"""Starting Spark quietly, and explaining its failures."""
