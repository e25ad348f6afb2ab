"""Attribute lookup, by Python's rules: descriptors, the instance, the class, `__getattr__`."""

import enum
import functools
import types
from typing import Any

from puffer.compiler.front.frames import Frames, Super
from puffer.compiler.front.registry import METHODS, OBJECT_METHODS, Macro, is_library
from puffer.compiler.front.values import UNBOUND, Single, Value, constant, fixed
from puffer.compiler.model.kinds import (
    MISSING,
    RECORDS,
    Kind,
    is_named_tuple,
    module_of,
    qualified_name,
)
from puffer.compiler.model.program import OUTSIDE
from puffer.compiler.model.readers import Attribute, ClassAttribute
from puffer.compiler.model.types import Fixed, Known

_IMMUTABLE_TYPE = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE
_BINDS = (types.FunctionType, types.MethodDescriptorType, types.WrapperDescriptorType, Macro)
_OWN_DICT = (types.GetSetDescriptorType, types.MemberDescriptorType)  # and not a property
_PLAIN_LOOKUP = ("builtins", "types", "collections", "functools")  # modules of such C classes


def is_built_in(cls: type) -> bool:
    return bool(cls.__flags__ & _IMMUTABLE_TYPE)


class Attributes(Frames):
    def get_attribute(self, holder: Value, name: str) -> Value:
        found = self.find_attribute(holder, name)
        return self.unless(found, MISSING, lambda: self.fail(f"there is no attribute {name}"))

    def find_attribute(self, holder: Value, name: str) -> Value:
        """The attribute, which may be unset."""
        return self.split([holder], lambda one: self._find(one, name))

    def is_in_dict_of(self, holder: Single, name: Single) -> Value:
        """`name in holder.__dict__`."""
        is_object = holder.atom.kind is Kind.OBJECT and not isinstance(holder.atom, Known)
        is_plain = is_object and not is_library(holder.atom.cls) and holder.atom.cls.__dictoffset__
        if not is_plain or self.member(holder, "__dict__").type[0].cls not in _OWN_DICT:
            self.unsupported(f"the __dict__ of a {holder.atom!r}")
        self._require_plain_lookup(holder.atom.cls)

        def named(text: str) -> Value:
            if any(one.cls is types.MemberDescriptorType for one in self.member(holder, text).type):
                self.unsupported(f"looking for the slot {text} in a __dict__")
            is_unset = self.has_atom(self.read(holder, text), UNBOUND.atom)
            return self.choose(is_unset, lambda: constant(False), lambda: constant(True))

        return self.split_text(name, named)

    def set_attribute(self, holder: Value, name: str, value: Value) -> None:
        def set_in(one: Single) -> None:
            setter = self.special(one, "__setattr__") if one.atom.kind is Kind.OBJECT else None
            if setter and setter.type[0].cls is not types.WrapperDescriptorType:
                self.call(setter, [one, constant(name), value])
            else:
                self.set_plainly(one, name, value)

        self.split([holder], set_in)

    def set_plainly(self, holder: Single, name: str, value: Value) -> None:
        """As `object.__setattr__`."""
        if isinstance(holder.atom, Known) and holder.atom.value is not None:
            self.refuse(OUTSIDE)
        if holder.atom.kind is not Kind.OBJECT:
            self.unsupported(f"setting {name} of a {holder.atom!r}")
        self._require_plain_lookup(holder.atom.cls)

        def set_past(member: Single) -> None:
            cls = member.atom.cls
            if cls is property:
                self.call(constant(member.constant.fset), [holder, value])
            elif hasattr(cls, "__set__") and cls is not types.MemberDescriptorType:
                self.unsupported(f"the descriptor {name}")
            elif cls is types.MemberDescriptorType or holder.atom.cls.__dictoffset__:
                self.write(holder, name, value)
            else:
                self.fail(f"there is no attribute {name}")

        self.split([self.member(holder, name)], set_past)

    def special(self, holder: Single, name: str) -> Value | None:
        """A method of the class, such as `__len__`, unless it has none but `object`'s."""
        found = self.member(holder, name)
        inherited = vars(object).get(name, MISSING)
        return None if found.is_(MISSING) or found.is_(inherited) else found

    def has_own(self, holder: Single, name: str) -> bool:
        """Whether the env's own code defines this method, as against Python or the library."""
        found = None if is_built_in(holder.atom.cls) else self.special(holder, name)
        if not found or found.type[0].cls is not types.FunctionType:
            return False
        return not found.is_constant or not (
            is_library(found.constant) or found.constant.__module__ == "enum"
        )

    def member(self, holder: Single, name: str) -> Value:
        """What the holder's class has under a name."""
        cls = holder.atom.cls
        if holder.atom.kind is not Kind.OBJECT:
            return self.class_attribute(cls, name)
        for base in cls.__mro__:
            label = f"{module_of(base).partition('.')[0]}.{base.__name__}"
            if name in OBJECT_METHODS.get(label, ()):
                return constant(OBJECT_METHODS[label][name])
            if name in vars(base):
                break
        return self._real_attribute(cls, name, None)

    def class_attribute(self, cls: type, name: str) -> Value:
        for base in cls.__mro__:
            if name in METHODS.get(base, ()):
                return constant(METHODS[base][name])
            if name in vars(base):
                break
        return self._real_attribute(cls, name, None)

    def _real_attribute(self, cls: type, name: str, after: type | None) -> Value:
        reader = ClassAttribute(name, after)
        if is_built_in(cls) or is_library(cls) or cls is type(MISSING):
            return constant(reader.read(cls))
        return self.read_outside(cls, reader)

    def _find(self, holder: Single, name: str) -> Value:
        atom = holder.atom
        if isinstance(atom, Known):
            return self._of_known(holder, name)
        if name == "__class__":
            return constant(atom.cls)
        if isinstance(atom, Fixed):
            names = atom.cls._fields if is_named_tuple(atom.cls) else RECORDS.get(atom.cls, ())  # type: ignore[attr-defined]
            if name in names:
                return self.items(holder)[names.index(name)]
        if atom.kind is Kind.OBJECT:
            self._require_plain_lookup(atom.cls)
            found = self.split(
                [self.member(holder, name)], lambda one: self._of_object(holder, name, one)
            )
        else:
            found = self.split(
                [self.member(holder, name)], lambda one: self._bound(one, holder, name)
            )
        if self.has_atom(found, UNBOUND.atom) and (fallback := self.special(holder, "__getattr__")):
            return self.unless(
                found, MISSING, lambda: self.call(fallback, [holder, constant(name)])
            )
        return found

    def _of_object(self, holder: Single, name: str, member: Single) -> Value:
        cls = member.atom.cls
        if cls is types.MemberDescriptorType:
            return self.read(holder, name)
        if hasattr(cls, "__set__") or (member.is_constant and is_library(member.constant)):
            return self._bound(member, holder, name)
        return self.unless(
            self.read(holder, name), MISSING, lambda: self._bound(member, holder, name)
        )

    def _of_known(self, holder: Single, name: str) -> Value:
        known = holder.atom.value
        if isinstance(known, Super):
            instance = known.instance
            cls = instance.constant if issubclass(instance.atom.cls, type) else instance.atom.cls
            member = self._real_attribute(cls, name, known.after)
            return self.split([member], lambda one: self._bound(one, instance, name))
        if isinstance(known, types.ModuleType | types.FunctionType) and not self.frame.is_library:
            return self.read_outside(known, Attribute(name))
        if isinstance(known, type):
            return self._of_class(holder, name)
        if isinstance(known, enum.Enum):
            own = (
                f"_{name}_"
                if name in ("name", "value") and not self.has_own(holder, name)
                else name
            )
            if own in vars(known):
                return self.read_outside(known, Attribute(own))
            return self.split(
                [self.member(holder, name)], lambda one: self._bound(one, holder, name)
            )
        return constant(getattr(known, name, MISSING))

    def _of_class(self, holder: Single, name: str) -> Value:
        cls = holder.constant
        if name in ("__name__", "__qualname__") or name in getattr(cls, "__members__", ()):
            return constant(getattr(cls, name))

        def unbound(member: Single) -> Value:
            if member.is_(MISSING) and hasattr(cls, name):
                self.unsupported(f"the attribute {name} of a class")
            is_wrapped = member.atom.cls in (staticmethod, classmethod)
            return self._bound(member, holder, name) if is_wrapped else member

        return self.split([self.class_attribute(cls, name)], unbound)

    def _bound(self, member: Single, holder: Single, name: str) -> Value:
        cls: Any = member.atom.cls
        if cls in _BINDS:
            return fixed(types.MethodType, [member, holder])
        if cls is property:
            return self.call(constant(member.constant.fget), [holder])
        if cls is staticmethod:
            return constant(member.constant.__func__)
        if cls is classmethod:
            owner = holder if issubclass(holder.atom.cls, type) else constant(holder.atom.cls)
            return fixed(types.MethodType, [constant(member.constant.__func__), owner])
        if cls is functools.cached_property:
            self.write(holder, name, value := self.call(constant(member.constant.func), [holder]))
            return value
        if hasattr(cls, "__get__"):
            folded = self.fold(getattr, [holder, constant(name)], {})
            return folded or self.unsupported(f"{qualified_name(holder.atom.cls)}.{name}")
        return member

    def _require_plain_lookup(self, cls: type) -> None:
        owner = next(base for base in cls.__mro__ if "__getattribute__" in vars(base))
        if module_of(owner) not in _PLAIN_LOOKUP:
            self.unsupported(f"the attributes of {qualified_name(cls)}")
