"""Java's test runner. It calls javac and the JUnit Platform itself, with no Maven or Gradle."""
