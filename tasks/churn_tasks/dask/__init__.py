"""The map over buckets, on a Dask cluster."""
