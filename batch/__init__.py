"""The batch layer: exact boards, their snapshots, and the seam that the speed layer starts from."""
