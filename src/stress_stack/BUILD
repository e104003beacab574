python_sources()
resource(name="typed", source="py.typed")

PACKAGES = """
agents backends cli dashboard domain engine environment evaluation hunt knowledge pipeline report
runners sandbox spec store syntax tasks workflow
""".split()

# The whole program, with the one back end that tests use unless they are about another.
target(
    name="program",
    dependencies=[":stress_stack", "./cli", "./backends/command", "./backends/python"],
)

target(
    name="everything",
    dependencies=[":program", ":typed", "./backends:all", *[f"./{name}" for name in PACKAGES]],
)
