"""What every layer shares: array types, errors, column declarations, paths and whole files."""
