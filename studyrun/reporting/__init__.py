"""Numbers as text, figures, pages and MLflow. It knows none of the three jobs."""
