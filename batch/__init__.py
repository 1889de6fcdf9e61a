"""The batch layer: exact boards, their snapshots, and the boundary that the speed layer starts from."""
