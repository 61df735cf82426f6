"""From a finished store to figures and HTML."""
