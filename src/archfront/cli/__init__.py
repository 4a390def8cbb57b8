"""Arguments in, text and progress out."""
