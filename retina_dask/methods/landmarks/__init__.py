"""Two small networks that find the optic disc and the fovea."""
