"""The review page: a local server, and a page that loads nothing from elsewhere."""
