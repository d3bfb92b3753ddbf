"""The pretrained model: its synthetic series, its training run, and the checkpoint that ships."""
