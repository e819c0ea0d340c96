"""The entity registry, which resolves all names that a scenario uses."""

from collections import defaultdict
from typing import Any, Protocol, overload

from rackproof.errors import Mistake, build_unknown_name_error


class NamedEntity(Protocol):
    @property
    def name(self) -> str: ...


class EntityType[T](str):
    """The name of an entity type, annotated with the class of its entities."""


class UnknownNameError(Mistake):
    """No earlier step has registered the name."""


class Cast:
    """Entity registry, keyed by entity type (such as "node" or "queue") and name."""

    def __init__(self) -> None:
        self._entities: dict[str, dict[str, Any]] = defaultdict(dict)
        self._lookup_errors: dict[tuple[str, str], str] = {}

    def add[M: NamedEntity](self, entity_type: str, entity: M) -> M:
        if entity.name in self._entities[entity_type]:
            raise Mistake(f'The name "{entity.name}" is taken by an earlier {entity_type}.')
        self._entities[entity_type][entity.name] = entity
        return entity

    def put(self, entity_type: str, entity: NamedEntity) -> None:
        """Register `entity`, replacing any entity of the same type and name."""
        self._lookup_errors.pop((entity_type, entity.name), None)
        self._entities[entity_type][entity.name] = entity

    def remove(self, entity_type: str, name: str, error_message: str | None = None) -> None:
        """Unregister `name`. If `error_message` is given, a later lookup of `name` raises Mistake with it."""
        self._entities[entity_type].pop(name, None)
        if error_message:
            self._lookup_errors[entity_type, name] = error_message

    @overload
    def get[T](self, entity_type: EntityType[T], name: str) -> T: ...
    @overload
    def get(self, entity_type: str, name: str) -> Any: ...
    def get(self, entity_type: str, name: str) -> Any:
        if (entity_type, name) in self._lookup_errors:
            raise Mistake(self._lookup_errors[entity_type, name])
        if name not in self._entities[entity_type]:
            raise UnknownNameError(str(build_unknown_name_error(entity_type, name, self._entities[entity_type])))
        return self._entities[entity_type][name]

    def list_entity_types(self) -> list[str]:
        return [entity_type for entity_type, entities in self._entities.items() if entities]

    @overload
    def get_all[T](self, entity_type: EntityType[T]) -> list[T]: ...
    @overload
    def get_all(self, entity_type: str) -> list[Any]: ...
    def get_all(self, entity_type: str) -> list[Any]:
        return list(self._entities[entity_type].values())
