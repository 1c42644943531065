"""Views of a record: the report, its data files and the MLflow mirror."""
