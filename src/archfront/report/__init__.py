"""Analysis of trials, and the page."""
