"""Serving the page over HTTP, to the owner and to links."""
