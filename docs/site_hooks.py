"""What MkDocs needs to render the manual: a hook, and an extension of the docstring reader."""

import re

import griffe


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
