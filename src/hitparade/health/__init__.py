"""What `hitparade status` finds out. Nothing here starts Spark or changes anything."""
