"""Running work on Ray, here or on a cluster, in folders that have one writer."""
