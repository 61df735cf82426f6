"""The public functions and their options, one module a verb."""
