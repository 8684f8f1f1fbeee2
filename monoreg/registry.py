"""Finds components by name. The built-in ones arrive through entry points like anyone's."""

from __future__ import annotations

import threading
from importlib.metadata import entry_points
from typing import Any, Literal

import attrs
import pluggy
from attrs import frozen

from monoreg import hookspecs
from monoreg.errors import InputError, PluginError, listing, suggestion
from monoreg.protocols import PROTOCOL_VERSION, FunctionPrior, Likelihood, Move

Kind = Literal["likelihood", "prior", "move"]
PROTOCOLS: dict[Kind, type] = {"likelihood": Likelihood, "prior": FunctionPrior, "move": Move}


@frozen
class Entry:
    kind: Kind
    name: str
    component: type
    distribution: str


class Registry:
    """The components of some plugins. A plugin is taken whole, or refused whole."""

    def __init__(self) -> None:
        self.entries: dict[tuple[Kind, str], Entry] = {}
        self.failures: dict[str, str] = {}
        """Why each plugin that is installed but unusable was refused."""
        self._manager = pluggy.PluginManager("monoreg")
        self._manager.add_hookspecs(hookspecs)

    def discover(self) -> None:
        """Load the installed plugins, monoreg's own first, so that none can take their names."""
        found = [
            (point.dist.name if point.dist else point.name, point)
            for point in entry_points(group="monoreg")
        ]
        for distribution, point in sorted(found, key=lambda pair: (pair[0] != "monoreg", pair[0])):
            try:
                self.register(point.load(), distribution)
            except Exception as error:  # one broken plugin must not stop the rest
                self.failures[f"{distribution} ({point.value})"] = (
                    f"{type(error).__name__}: {error}"
                )

    def register(self, plugin: object, distribution: str = "registered by hand") -> None:
        name = getattr(plugin, "__name__", type(plugin).__name__)
        version = getattr(plugin, "MONOREG_PROTOCOL", None)
        if version != PROTOCOL_VERSION:
            raise PluginError(
                f"The plugin {name!r} sets MONOREG_PROTOCOL = {version}, but this monoreg speaks "
                f"protocol {PROTOCOL_VERSION}. Install versions that match."
            )
        if self._manager.is_registered(plugin):
            return
        try:
            self._manager.register(plugin, str(id(plugin)))
            self._manager.check_pending()
            offered = self._offered_by(plugin, name, distribution)
        except Exception as error:
            if self._manager.is_registered(plugin):
                self._manager.unregister(plugin)
            if isinstance(error, pluggy.PluginValidationError):
                raise PluginError(f"The plugin {name!r} has a faulty hook: {error}") from error
            raise
        self.entries.update({(entry.kind, entry.name): entry for entry in offered})

    def _offered_by(self, plugin: object, plugin_name: str, distribution: str) -> list[Entry]:
        others = self._manager.get_plugins() - {plugin}
        offered = [
            Entry(kind, name, component, distribution)
            for kind in PROTOCOLS
            for components in self._manager.subset_hook_caller(f"monoreg_{kind}s", others)()
            for name, component in components.items()
        ]
        for entry in offered:
            about = f"The plugin {plugin_name!r} offers the {entry.kind} {entry.name!r}"
            if taken := self.entries.get((entry.kind, entry.name)):
                raise PluginError(
                    f"{about}, but {taken.distribution} has that name already. Rename one of them."
                )
            protocol = PROTOCOLS[entry.kind]
            if protocol not in getattr(entry.component, "__mro__", ()) or not attrs.has(
                entry.component
            ):
                raise PluginError(
                    f"{about}, which must be an attrs class that inherits from "
                    f"monoreg.protocols.{protocol.__name__}."
                )
        return offered

    def names(self, kind: Kind) -> list[str]:
        return sorted(name for entry_kind, name in self.entries if entry_kind == kind)

    def find(self, kind: Kind, name: str) -> type:
        if entry := self.entries.get((kind, name)):
            return entry.component
        names = self.names(kind)
        message = f"No {kind} is called {name!r}. {suggestion(name, names)}"
        if "Choose from" not in message:
            message += f" The choices are {listing(map(repr, names), most=20)}."
        if self.failures:
            message += f" These plugins failed to load: {listing(self.failures)}."
            message += " `monoreg plugins` says why."
        raise InputError(message)

    def create(self, kind: Kind, choice: object) -> Any:
        """The component that a name stands for, with default settings, or the instance given."""
        if isinstance(choice, str):
            return self.find(kind, choice)()
        if isinstance(choice, type):
            raise InputError(f"Pass an instance, {choice.__name__}(), or a name, not the class.")
        if PROTOCOLS[kind] not in type(choice).__mro__:
            raise InputError(
                f"A {kind} is an instance or a name ({listing(map(repr, self.names(kind)), 20)}), "
                f"not {choice!r}."
            )
        return choice

    def name_of(self, component: object) -> str | None:
        """The first name under which a component's class is registered."""
        entries = self.entries.values()
        return next((entry.name for entry in entries if entry.component is type(component)), None)


_lock = threading.RLock()
_shared: Registry | None = None


def registry() -> Registry:
    """The process's registry, filled on first use."""
    global _shared
    with _lock:
        if _shared is None:
            _shared = Registry()  # at once, since a plugin may ask for it while it is imported
            try:
                _shared.discover()
            except KeyboardInterrupt:
                _shared = None
                raise
        return _shared
