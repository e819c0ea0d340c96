"""In-place resizing of pods."""
