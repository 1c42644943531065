"""What a study asks for: its file, its search spaces and its cost."""
