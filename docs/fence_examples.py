"""Shows a docstring's `>>>` example as code in the API reference. Markdown would take it for a quotation."""

import re
from textwrap import dedent

import griffe

EXAMPLE = re.compile(r"^(?:Examples?:\n)?( *>>> (?s:.*))", re.MULTILINE)  # It ends the docstring.


class FenceExamples(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = EXAMPLE.sub(
                lambda found: f"```pycon\n{dedent(found[1])}\n```", obj.docstring.value
            )
