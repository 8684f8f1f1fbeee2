"""What MkDocs needs to render the manual: hooks, and extensions of the docstring reader."""

import re
import sys
from pathlib import Path

import griffe

_KIND = griffe.ParameterKind


def on_config(config):
    """mkdocs-click imports the commands, which need only click until they run."""
    sys.path.insert(0, str(Path(config.config_file_path).parent))


def on_page_markdown(markdown, **_):
    """GitHub needs a bar escaped even in a table's code, where MkDocs would show the backslash."""
    return re.sub(r"`[^`\n]*`", lambda code: code[0].replace(r"\|", "|"), markdown)


class FitMethods(griffe.Extension):
    """Shows the functions that `Fit` takes as methods with their signatures and docstrings."""

    def on_package(self, *, pkg, **_):
        fit = pkg["api.fit.Fit"]
        for name, member in fit.attributes.items():
            if isinstance(member.value, griffe.ExprName) and not member.inherited:
                function = fit.module[member.value.name]  # the import, not the attribute
                _result, *parameters = function.parameters
                fit[name] = griffe.Function(
                    name,
                    lineno=member.lineno,
                    parameters=griffe.Parameters(*parameters),
                    returns=function.returns,
                    docstring=function.docstring,
                )


class AttrsSignatures(griffe.Extension):
    """Gives an attrs class the signature that its fields make, and hides its special methods."""

    def on_class(self, *, cls, **_):
        if _is_attrs(cls) and "__init__" not in cls.members:
            fields = {
                name: _parameter(member, each)
                for each in filter(_is_attrs, reversed([cls, *cls.mro()]))
                for name, member in each.members.items()
                if member.is_attribute and member.annotation and _is_field(member)
            }
            ordered = sorted(fields.values(), key=lambda each: each.kind is _KIND.keyword_only)
            cls["__init__"] = griffe.Function("__init__", parameters=griffe.Parameters(*ordered))
        for member in cls.members.values():
            if member.is_special:
                member.public = False


def _is_attrs(cls):
    return any(decorator.callable_path == "attrs.frozen" for decorator in cls.decorators)


def _is_field(attribute):
    return "instance-attribute" in attribute.labels


def _parameter(attribute, cls):
    default, options = attribute.value, {}
    if isinstance(default, griffe.ExprCall) and default.canonical_path == "attrs.field":
        options = {argument.name: argument.value for argument in default.arguments}
        default = f"{options['factory']}()" if "factory" in options else options.get("default")
    by_name = "kw_only" in options or any("kw_only" in str(each.value) for each in cls.decorators)
    return griffe.Parameter(
        options.get("alias", attribute.name).strip("'"),
        annotation=attribute.annotation,
        default=default,
        kind=_KIND.keyword_only if by_name else _KIND.positional_or_keyword,
    )
