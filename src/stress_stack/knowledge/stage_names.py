"""The names by which later stages ask for the results of the knowledge stages.

They are apart from `plan.py`, so that the code for tasks imports neither hygiene nor testgen.
"""

from stress_stack.engine.planner import Ref
from stress_stack.environment.container import RepoCopy
from stress_stack.environment.job import Job
from stress_stack.knowledge.coverage import Coverage
from stress_stack.knowledge.enrich import EnrichResult
from stress_stack.knowledge.graph import StoredGraph

GRAPH: Ref[StoredGraph] = Ref("graph")
COVERAGE: Ref[Coverage] = Ref("coverage")
ENRICH: Ref[EnrichResult] = Ref("enrich")
REPO: Ref[RepoCopy] = Ref("repo")


def enriches(job: Job) -> bool:
    """Whether the plan has the enrich stage."""
    return job.spec.stages.enrich.enabled and job.models.is_offered(ENRICH.id, job.goals)
