"""`verify`: evidence that the merged scorecard is the one that pooled rows give."""
