"""From recorded replicates to statistics, and from statistics to guidelines."""
