"""The page's calls for reading and editing trees."""
