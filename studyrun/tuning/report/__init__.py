"""Views of a study's record: its pages, its data files and its MLflow runs."""
