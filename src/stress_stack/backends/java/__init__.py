"""The Java back end: Maven or Gradle describes the build, and the JUnit Platform runs the tests."""

from stress_stack.backends.language import Language, ModuleRules, Parts, TestRunner

LANGUAGE = Language(
    "java",
    suffixes=(".java",),
    manifests=(
        "pom.xml",
        *("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"),
    ),
    runner=TestRunner(f"{__name__}.runner"),
    parts=Parts(build_tool=f"{__name__}.build:JavaBuild", syntax=f"{__name__}.syntax:syntax"),
    # Privacy is a modifier, and the compiler keeps tests from using what has it.
    private_name="(?!)",
    made_folders=("target/classes", "target/test-classes", "build/classes", ".gradle/*"),
    test_program="run-tests",
    modules=ModuleRules(needs_import=False),
)
