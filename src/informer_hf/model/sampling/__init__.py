"""Sample paths and quantiles for a batch, in one pass or step by step."""
