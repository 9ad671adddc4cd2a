"""Physics studies, with no learning: the criteria of security, and what is judged or searched by them."""
