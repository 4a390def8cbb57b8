"""The kinds of model that a search can try: each a `Candidate`, in a file of its own."""
