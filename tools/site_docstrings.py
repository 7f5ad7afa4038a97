"""A Griffe extension for this project's docstrings, where parameters share a line: `a, b: text`."""

import logging

import griffe

log = logging.getLogger("mkdocs.docstrings")  # a warning here fails the strict build


class Docstrings(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, **_: object) -> None:
        self.tidy(pkg)

    def tidy(self, obj: griffe.Object) -> None:
        for member in obj.members.values():
            if not member.is_alias:
                self.tidy(member)
        if obj.is_function:
            spell_out_defaults(obj)
        for section in obj.docstring.parsed if obj.docstring else ():
            if section.kind.value in ("parameters", "attributes"):
                for entry in section.value:
                    entry.annotation = entry.value = None  # the signature has them
                    if section.kind.value == "parameters":
                        check_names(obj, entry.name)


def spell_out_defaults(function: griffe.Function) -> None:
    """Show `trials=30`, where the source has `trials=TRIALS`."""
    for parameter in function.parameters:
        constant = function.module.members.get(str(parameter.default))
        if constant is not None and not constant.is_alias and constant.is_attribute:
            parameter.default = constant.value


def check_names(obj: griffe.Object, names: str) -> None:
    for name in names.split(", "):
        if name not in obj.parameters:
            log.warning("%s documents %r, which is not one of its parameters", obj.path, name)
