"""What `fit` adds to the pretrained model: outliers, dated and covariate effects, and a learned correction."""
