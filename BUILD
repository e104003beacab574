python_requirements(
    name="lock",
    source="requirements.lock",
    module_mapping={"markdown-it-py": ["markdown_it"], "py-rattler": ["rattler"]},
)

# A wheel carries these inside the package, and a checkout keeps them here.
resources(name="grammars", sources=["grammars/**/*"])
resources(name="skills", sources=["skills/**/*", "plugin.json", ".claude-plugin/*"])

resource(name="pyproject", source="pyproject.toml")
file(name="about", source="README.md")

python_distribution(
    name="wheel",
    dependencies=[":about", ":pyproject", "src/stress_stack:everything"],
    provides=python_artifact(name="stress-stack"),
    generate_setup=False,
    sdist=False,
)

files(name="docs", sources=["*.md", "docs/**/*", "!README.md"])
files(name="specs", sources=["stress.yaml", "specs/*"])
files(name="example", sources=["example/**/*"])
files(name="evidence", sources=["evidence/**/*"])
files(name="fuzz", sources=["fuzz/**/*"])
files(
    name="tooling",
    sources=["*.sh", "pants", "pants.toml", "requirements.lock", "build-support/*.sh", "build-support/*.txt"],
)

python_sources(name="pants-plugins", sources=["build-support/**/*.py"], skip_mypy=True)
