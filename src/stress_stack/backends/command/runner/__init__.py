"""The test runner for any command that writes JUnit XML or TAP."""
