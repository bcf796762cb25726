"""Great Expectations suites for extracts and for scores."""
