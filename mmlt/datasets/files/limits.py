"""The most that mmlt reads. iNaturalist 2018 has 8,142 classes and 437,513 images."""

MAX_CLASSES = 100_000
MAX_ROWS = 20_000_000
MAX_PIXELS = 160_000_000
