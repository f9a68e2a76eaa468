"""The optional LLM teacher. Nothing that it writes is shown to anyone or decides what is run."""
