tests(
    recursive=False,
    needs={
        "test_architecture.py": ["src/stress_stack:everything", "//:pyproject"],
        "test_build_support.py": ["//:tooling", "//:pyproject"],
        "test_evidence.py": ["src/stress_stack:program", "//:evidence"],
        "test_installation.py": ["src/stress_stack:everything", "//:about", "//:pyproject", "//:tooling"],
        "test_released_formats.py": ["src/stress_stack:program", ":released"],
    },
    overrides={"test_installation.py": {"runtime_package_dependencies": ["//:wheel"]}},
)

files(name="released", sources=["released/*"])

python_test_utils(name="fixtures", sources=["**/conftest.py"], skip_mypy=True)
