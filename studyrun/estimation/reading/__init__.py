"""From a user's file to columns of measurements and labels."""
