package()

# `main.py` loads a command by name, so a test says which commands it runs.
target(
    name="task-commands",
    dependencies=[
        f"./commands/{name}.py:../cli"
        for name in "apply detect explain export grade init plan query run spec verify".split()
    ],
)
