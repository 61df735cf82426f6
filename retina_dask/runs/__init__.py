"""What the verbs do, from their checked options to the store or its exports."""
