# From a request to a pull request: see docs/how-to/work.md. It needs `stress-stack trust`.
version: 1

roles:  # a role that is left out is done by the agent that calls `work`
  scout: {harness: claude, model: haiku}
  investigate: {harness: claude}
  plan: {harness: claude}
  implement: {harness: claude}
  review: {harness: codex}
  audit: {harness: gemini, read_only: true}

gate:  # only the base branch's counts
  verify: [pytest -q]
  protected: [".github/**"]

work:
  approve: [plan, push]  # by default also after recon and review
  min_score: 8
  confirm_role: investigate  # tries to refute each Important finding
  steps:
    lint:  # a command; if it fails, `implement` gets its output
      command: ruff check .
      after: implement
      retries: 2
    security:  # a second review, which a push needs too
      like: review
      role: audit
      after: review
      instructions: Look for input that reaches a query or a shell unescaped.
  playbooks:
    feature:
      instructions: {implement: Add a line to CHANGELOG.md.}
    hotfix:  # work start --playbook hotfix
      like: bug  # so a failing test comes first
      chain: [implement, gate, review, pr]
      approve: [push]
  overnight:
    approve: [plan, push]
    merge: squash  # by default never; only the remote base branch's value counts
    merge_playbooks: [refactor]
    merge_paths: ["src/**", "tests/**"]
