"""One module for each page. A page reads, and its template shows what it read."""
