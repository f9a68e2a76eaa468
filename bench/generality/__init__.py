"""How the judge does on words, subjects and agents other than the corpus's own."""
