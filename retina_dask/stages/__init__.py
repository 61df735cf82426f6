"""What one task does to one image, declared."""
