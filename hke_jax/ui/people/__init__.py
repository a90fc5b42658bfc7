"""The page's calls about people."""
