"""Issues: the occurrences of a behavior monitor, grouped by how they went wrong."""
