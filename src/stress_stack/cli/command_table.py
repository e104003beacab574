"""Every command: its topic, its summary, and where its code is.

The summaries are here, so that `--help` need not import the commands. A command's own docstring or
`help`, if it has one, follows its summary.
"""

from typing import NamedTuple


class Command(NamedTuple):
    code: str
    """`module:name` below `cli/commands/`: a function, or a `Typer` with subcommands."""
    summary: str


STAGES = {
    "ingest": "Read the history.",
    "deps": "Lock and install the dependencies.",
    "container": "Run the suite repeatedly, and write the Dockerfile.",
    "hygiene": "Format and lint the copy in the output folder.",
    "graph": "Map the symbols and their edges.",
    "coverage": "Record which tests run which lines.",
    "index": "Build the database that `query` reads.",
    "testgen": "Write tests for weakly tested functions.",
    "enrich": "Have a model summarise each file, and the whole repository.",
    "mine": "Find and rank candidates for tasks.",
    "validate": "Put candidates through the gates.",
    "select": "Choose tasks to meet the quotas.",
    "adjudicate": "Have a model judge each selected task's difficulty.",
    "rewrite": "Have a model reword each selected task's statement.",
    "emit": "Write the tasks.",
    "bundle": "Write the rest of the output folder.",
}
"""Each of these commands is `run`, stopping at the stage of its name."""

TOPICS = {
    "Making tasks": {
        "init": Command("init:init", "Write a short, commented stress.yaml from what is detected."),
        "plan": Command("plan:plan", "Show what would run, and why."),
        "apply": Command("apply:apply", "Run whatever the spec needs that is not cached."),
        "run": Command(
            "run:run", "Plan and apply, for a repository's path or URL. It needs no spec."
        ),
        "orchestrate": Command("run:run", "The same as `run`."),
        "explain": Command(
            "explain:explain",
            "Say why a step ran, or why a candidate was not shipped, in the last run.",
        ),
        "spec": Command("spec:app", "Check, read and edit stress.yaml."),
    },
    "Using tasks": {
        "grade": Command(
            "grade:grade", "Give the verdict on one solution, or on a file of predictions."
        ),
        "verify": Command(
            "verify:verify", "Run the shipped tasks again, from the output folder alone."
        ),
        "export": Command("export:export", "Write the tasks for another harness."),
        "eval": Command("eval:evaluate", "Score agents on the tasks, and propose a routing."),
    },
    "Seeing results": {
        "report": Command(
            "report:report",
            "Write report.html: one offline file with the tasks and all that is known of them.",
        ),
        "ui": Command("ui:ui", "Serve the dashboard to this machine, until interrupted."),
        "query": Command("query:app", "Ask about symbols, calls and coverage."),
    },
    "Finding bugs": {
        "hunt": Command("hunt:hunt", "Find, reduce and fix new bugs."),
        "reduce": Command(
            "reduce:reduce",
            "Make a failing input smaller, while a command fails on it in the same way.",
        ),
    },
    "Working with agents": {
        "dispatch": Command(
            "dispatch:app", "Send a brief to a role: dispatch ROLE --brief FILE --report FILE."
        ),
        "work": Command(
            "work:app",
            "Take a request to a pull request: recon, plan, implement, gate, review, pr.",
        ),
        "setup": Command(
            "setup:setup",
            "Try verify commands here; record those that work, and what the product is.",
        ),
        "preflight": Command(
            "gate:preflight",
            "Show this branch, its distance from the base, and dirty or missing files.",
        ),
        "gate": Command(
            "gate:gate",
            "Judge this checkout's change by its base's verify commands and protected paths.",
        ),
        "evidence": Command("evidence:app", "Record what a change looked like before and after."),
        "pr": Command("pr:app", "Open, watch and merge this branch's pull request."),
        "lessons": Command("lessons:app", "Keep what went wrong, so that agents are told."),
        "skills": Command("skills:app", "List, install and remove the skills for agents."),
    },
    "This machine": {
        "doctor": Command(
            "doctor:doctor",
            "Check the spec, the sandbox, the toolchain, the key and the harnesses.",
        ),
        "configure": Command("configure:configure", "Store the model service's key, privately."),
        "trust": Command(
            "trust:trust",
            "Allow what the spec and its gate now ask for, and give installs your credentials.",
        ),
        "cache": Command(
            "cache:app", "Show how much the stores and the downloads hold, or prune them."
        ),
    },
    "Single stages": {
        "detect": Command("detect:detect", "Show what the repository says of itself, and where."),
        **{name: Command("run:run", summary) for name, summary in STAGES.items()},
    },
}

COMMANDS = {name: command for topic in TOPICS.values() for name, command in topic.items()}
