"""The ways in from other libraries: Auto classes, the pipeline, Trainer, gluonts and exports."""
