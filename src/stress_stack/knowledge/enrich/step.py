"""Cards first, and then a blueprint from the cards."""

from collections import defaultdict
from dataclasses import dataclass, field

from stress_stack.domain.files import Digest
from stress_stack.domain.prose import counted
from stress_stack.engine.context import Context
from stress_stack.engine.step import NOT_KEYED, Step, named
from stress_stack.environment.models import Models, Voice, priced
from stress_stack.knowledge.graph import StoredGraph
from stress_stack.store.trees import Tree
from stress_stack.store.values import readable

CARDS = "cards.json"
BLUEPRINT = "blueprint.md"


@dataclass(frozen=True)
class Enriched:
    files: Digest
    summary: str
    trouble: str = ""


@dataclass(frozen=True)
class Enrich(Step[Enriched]):
    kind = "enrich"

    tree: Digest
    graph: StoredGraph
    limit: int = field(metadata=named("stages.enrich.limit"))
    worker: Voice = field(metadata=named("roles.worker"))
    synthesis: Voice = field(metadata=named("roles.synthesis"))
    models: Models = field(metadata=NOT_KEYED)

    def is_final(self, result: Enriched) -> bool:
        return not result.trouble

    def run(self, context: Context) -> Enriched:
        from stress_stack.knowledge.enrich.blueprint import checked_blueprint, draft_blueprint
        from stress_stack.knowledge.enrich.cards import checked_card, draft_card, files_to_describe
        from stress_stack.knowledge.enrich.citations import Citations

        tree, graph = Tree(context.objects, self.tree), self.graph.load(context.objects)
        citations, paths = Citations(graph, tree), files_to_describe(graph)
        names = defaultdict(list)
        for symbol in graph.symbols:
            names[symbol.path].append(symbol.name)
        drafts = self.models.ask_each(
            context,
            self.worker,
            paths[: self.limit],
            lambda client, model, path: draft_card(client, model, path, tree[path], names[path]),
        )
        cards = [checked_card(path, draft, citations) for path, draft in drafts.given]
        whole = self.models.ask_each(
            context,
            self.synthesis,
            [cards] if cards else [],
            lambda client, model, known: checked_blueprint(
                model, draft_blueprint(client, model, known, graph), citations
            ),
        )
        blueprint = next((answer for _, answer in whole.given), None)
        document = {"format_version": 1, "model": self.worker.model, "cards": cards}
        files = {
            CARDS: readable(document | {"blueprint": blueprint}) if cards else None,
            BLUEPRINT: blueprint.markdown() if blueprint else None,
        }
        struck = sum(len(part.struck) for part in (*cards, blueprint) if part)
        summary = f"cards for {len(cards)} of {counted(len(paths), 'file')}"
        summary += ", and a blueprint" if blueprint else ""
        summary += f"; {counted(struck, 'unknown name')} struck out" if struck else ""
        return Enriched(
            Tree.of(context.objects, files).digest,
            priced(summary, drafts.usage + whole.usage),
            drafts.trouble or whole.trouble,
        )
