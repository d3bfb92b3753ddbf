"""The sizes of the pretrained model's tokens, which the config needs too."""

STATISTICS = 99
PATCH_POINTS, PATCH_CHANNELS = 8, 5
PATCH_SIZE = PATCH_POINTS * PATCH_CHANNELS
# The encoder has a token for each patch: its newest age, and the steps that one of its points averages.
PATCHES = ((0, 1), (8, 2), (0, 8), (0, 64))
# The decoder has a token for 1, 4, 16... steps ahead, and a step between two of them blends both.
HORIZON_TOKENS, HORIZON_GROWTH = 6, 4
