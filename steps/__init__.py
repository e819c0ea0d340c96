"""All step definitions. A project that installs Rackproof registers them with `import rackproof.steps`."""

import importlib
import pkgutil

# In a source checkout, behave itself executes each file in this directory, including this one.
if globals().get("__name__") == "rackproof.steps":
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"rackproof.steps.{module.name}")
