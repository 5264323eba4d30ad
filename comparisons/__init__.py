"""pysemwrap against two papers, and against independent R scripts."""
