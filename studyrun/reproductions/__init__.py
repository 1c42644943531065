"""Published experiments, run again. Each plugs its own report into tuning."""
