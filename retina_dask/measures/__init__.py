"""From one vessel mask to numbers."""
