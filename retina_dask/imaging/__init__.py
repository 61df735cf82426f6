"""One photograph: field of view, working grid, quality, clean-up."""
