"""`stress-stack detect`"""

from stress_stack.cli.console import JsonFlag, Source, SpecFile, show, table
from stress_stack.environment.target import open_target
from stress_stack.pipeline.init import detected
from stress_stack.pipeline.invocation import Invocation
from stress_stack.store.values import plain


def detect(source: Source = None, file: SpecFile = None, as_json: JsonFlag = False) -> None:

    target = open_target(Invocation(source, file).load())
    project = target.project
    document = {
        "language": target.language.shown_name,
        "name": project.name,
        "layout": plain(target.layout),
        "facts": plain(project.facts),
    }
    rows = [(fact.name, fact.value[:70], fact.origin) for fact in project.facts]
    show(as_json, document, "\n".join([*detected(target), *table(rows)]))
