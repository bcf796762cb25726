"""What MLflow is told. It gets aggregates only."""
