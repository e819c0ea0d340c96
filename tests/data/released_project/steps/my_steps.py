"""Our own steps."""

import rackproof.steps  # noqa: F401 (this line brings in all of Rackproof's)
