"""The components that a lab can run. To add one, add a module here and its version to `clusters/local.yaml`."""

import importlib
import pkgutil

from rackproof.lab.component import Component
from rackproof.lab.components.etcd import Etcd
from rackproof.lab.components.kubernetes import Kubernetes
from rackproof.lab.components.kwok import Kwok

ETCD, KUBERNETES, KWOK = CORE_COMPONENTS = Etcd(), Kubernetes(), Kwok()

COMPONENTS: dict[str, Component] = {component.name: component for component in CORE_COMPONENTS}
for _module in pkgutil.iter_modules(__path__):
    for _member in vars(importlib.import_module(f"{__name__}.{_module.name}")).values():
        if isinstance(_member, type) and issubclass(_member, Component) and "name" in vars(_member):
            COMPONENTS.setdefault(_member.name, _member())
