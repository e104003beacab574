# No file here depends on a back end: `language.py` finds whichever are present.
python_sources(
    sources=["*.py"],
    overrides={"runner_files.py": {"dependencies": ["src/stress_stack/runners"]}},
)

target(
    name="all",
    dependencies=["./command", "./cpp", "./go", "./java", "./javascript", "./python", "./rust"],
)
