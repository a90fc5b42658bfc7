"""The page on which people answer and name, served to a browser or shown in a notebook."""
