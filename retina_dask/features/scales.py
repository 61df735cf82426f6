"""The scales of a cube unless others are asked for. `--help` imports this, so it is light."""

SCALES = (1.5, 2.0, 3.0, 4.0)
