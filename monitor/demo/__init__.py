"""Three streams with things going wrong in them, for the real service to find."""
