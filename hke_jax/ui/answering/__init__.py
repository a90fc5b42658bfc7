"""The page's calls for screens and replies."""
