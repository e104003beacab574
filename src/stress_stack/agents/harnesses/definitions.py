"""The built-in harnesses, each as a spec would describe it."""

import json
from collections.abc import Mapping

from stress_stack.spec.agent_keys import Harness, HarnessOptions, ReportKeys

_MODEL = HarnessOptions(arguments=("--model", "{model}"))
_PROVIDER = "stress-stack"
_TOKEN = "STRESS_STACK_PROXY_TOKEN"
_LITELLM_OFFLINE = {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}
_OPENAI = {"OPENAI_API_BASE": "{base_url}", "OPENAI_BASE_URL": "{base_url}"}

_CLAUDE = Harness(
    # Unless it is told whose settings to read, `-p` runs the repository's hooks unasked.
    # `--bare` would stop that too, but also ignores a subscription's login.
    command=(
        *("claude", "-p", "--output-format", "json"),
        *("--setting-sources", "user", "--strict-mcp-config"),
    ),
    with_model=_MODEL,
    with_service=HarnessOptions(
        arguments=_MODEL.arguments,
        variables={
            "ANTHROPIC_BASE_URL": "{origin}",
            "ANTHROPIC_AUTH_TOKEN": "{api_key}",
            "ANTHROPIC_API_KEY": "",
            # The user's own settings or login could send it somewhere else.
            "CLAUDE_CONFIG_DIR": "{scratch}/claude",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            # The proxy serves one model, so claude must not shape a request for another.
            **{
                f"ANTHROPIC_DEFAULT_{line}_MODEL": "{model}" for line in ("OPUS", "SONNET", "HAIKU")
            },
        },
    ),
    writing=HarnessOptions(
        arguments=("--permission-mode", "acceptEdits", "--allowedTools", "Bash")
    ),
    in_sandbox=HarnessOptions(
        arguments=(
            *("--permission-mode", "bypassPermissions", "--no-session-persistence"),
            *("--disallowedTools", "WebSearch,WebFetch"),
        ),
        variables={"IS_SANDBOX": "1"},
    ),
    prefers_login=True,
    reading=HarnessOptions(arguments=("--permission-mode", "dontAsk", "--tools", "Read,Grep,Glob")),
    report=ReportKeys(fields=("result",), cost_field="total_cost_usd", error_field="is_error"),
    secrets=("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"),
    family="anthropic",
    install="npm install -g @anthropic-ai/claude-code",
)
_CODEX = Harness(
    command=("codex", "exec", "--json", "--skip-git-repo-check", "-o", "{report_file}"),
    with_model=_MODEL,
    with_service=HarnessOptions(
        arguments=_MODEL.arguments,
        variables={"CODEX_HOME": "{scratch}", _TOKEN: "{api_key}"},
        files={
            "config.toml": f'model_provider = "{_PROVIDER}"\nweb_search = "disabled"\n'
            'approval_policy = "never"\ncheck_for_update_on_startup = false\n'
            "[analytics]\nenabled = false\n"
            f'[model_providers.{_PROVIDER}]\nname = "{_PROVIDER}"\nbase_url = "{{base_url}}"\n'
            f'env_key = "{_TOKEN}"\nwire_api = "responses"\nrequest_max_retries = 0\n'
        },
    ),
    writing=HarnessOptions(arguments=("--sandbox", "workspace-write", "-")),
    # Its own sandbox can't start inside ours, and it then runs no command at all.
    in_sandbox=HarnessOptions(arguments=("--sandbox", "danger-full-access", "--ephemeral", "-")),
    prefers_login=True,
    reading=HarnessOptions(arguments=("--sandbox", "read-only", "-")),
    report=ReportKeys(source="file"),
    secrets=("CODEX_API_KEY", "OPENAI_API_KEY"),
    family="openai",
    install="npm install -g @openai/codex",
)
_GEMINI = Harness(
    command=("gemini", "-p", "Carry out the brief above.", "-o", "json", "--skip-trust"),
    with_model=_MODEL,
    writing=HarnessOptions(arguments=("--approval-mode", "yolo")),
    # Its plan mode is not read-only.
    reading=HarnessOptions(
        arguments=("--approval-mode", "default", "--policy", "{scratch}/read-only.toml"),
        files={
            "read-only.toml": "[[rule]]\n"
            'toolName = ["write_file", "replace", "run_shell_command"]\n'
            'decision = "deny"\npriority = 999\n'
        },
    ),
    report=ReportKeys(fields=("response",), error_field="error"),
    secrets=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    family="google",
    install="npm install -g @google/gemini-cli",
)
_PI = Harness(
    # An extension is code that the repository could bring along.
    command=("pi", "-p", "--no-session", "--offline", "--no-extensions"),
    variables={"PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1"},
    with_model=_MODEL,
    with_service=HarnessOptions(
        arguments=("--provider", _PROVIDER, "--model", "{model}"),
        variables={"PI_CODING_AGENT_DIR": "{scratch}"},
        files={
            "models.json": json.dumps(
                {
                    "providers": {
                        _PROVIDER: {
                            "baseUrl": "{base_url}",
                            "api": "openai-completions",
                            # Its releases differ in how they name a variable, and all take a value.
                            "apiKey": "{api_key}",
                            "models": [{"id": "{model}"}],
                        }
                    }
                }
            ),
            "settings.json": json.dumps({"retry": {"enabled": False}}),
        },
    ),
    reading=HarnessOptions(arguments=("--tools", "read,grep,find,ls")),
    install="npm install -g @earendil-works/pi-coding-agent",
)
_OPENCODE = Harness(
    command=("opencode", "run", "--format", "json", "--auto"),
    variables={"OPENCODE_DISABLE_AUTOUPDATE": "true"},
    with_model=_MODEL,
    with_service=HarnessOptions(
        arguments=("--model", f"{_PROVIDER}/{{model}}"),
        variables={
            "OPENCODE_CONFIG": "{scratch}/opencode.json",
            "OPENCODE_DISABLE_MODELS_FETCH": "true",
            _TOKEN: "{api_key}",
        },
        files={
            "opencode.json": json.dumps(
                {
                    "share": "disabled",
                    "small_model": f"{_PROVIDER}/{{model}}",
                    "provider": {
                        _PROVIDER: {
                            "npm": "@ai-sdk/openai-compatible",
                            "options": {"baseURL": "{base_url}", "apiKey": f"{{env:{_TOKEN}}}"},
                            "models": {"{model}": {}},
                        }
                    },
                }
            )
        },
    ),
    reading=HarnessOptions(variables={"OPENCODE_PERMISSION": '{"edit": "deny", "bash": "deny"}'}),
    report=ReportKeys(fields=("part.text",), cost_field="part.cost", error_field="error"),
    install="npm install -g opencode-ai",
)
_CURSOR = Harness(
    command=("cursor-agent", "-p", "--trust", "--output-format", "json"),
    with_model=_MODEL,
    writing=HarnessOptions(arguments=("--force",)),
    reading=HarnessOptions(arguments=("--mode", "ask")),
    report=ReportKeys(fields=("result",), error_field="is_error"),
    secrets=("CURSOR_API_KEY",),
    install="see cursor.com/cli; the npm package of that name is someone else's",
)
_AIDER = Harness(
    command=(
        *("aider", "--message-file", "{brief_file}", "--yes-always", "--no-auto-commits"),
        *("--no-dirty-commits", "--no-gitignore", "--no-pretty", "--no-stream", "--no-fancy-input"),
        *("--no-check-update", "--no-show-release-notes", "--no-analytics", "--no-detect-urls"),
        *("--no-show-model-warnings", "--chat-history-file", "{scratch}/chat.md"),
        *("--input-history-file", "{scratch}/input"),
    ),
    variables=_LITELLM_OFFLINE,
    with_model=_MODEL,
    with_service=HarnessOptions(
        arguments=("--model", "openai/{model}", "--model-metadata-file", "{scratch}/model.json"),
        variables=_OPENAI | {"OPENAI_API_KEY": "{api_key}"},
        # Without metadata for the model, aider downloads a price list.
        files={"model.json": json.dumps({"openai/{model}": {"litellm_provider": "openai"}})},
    ),
    reading=HarnessOptions(arguments=("--chat-mode", "ask", "--dry-run")),
    # aider exits with 0 whatever happens, so failures are found in its output.
    report=ReportKeys(
        failure_marks=tuple(
            f"litellm.{name}Error"
            for name in ("Authentication", "BadRequest", "NotFound", "PermissionDenied")
        )
    ),
    litter=(".aider.tags.cache*/",),
    install="uv tool install aider-chat",
)
_MINI = Harness(
    command=("mini", "-y", "--exit-immediately", "-t", "{brief}", "-o", "{report_file}"),
    variables=_LITELLM_OFFLINE | {"MSWEA_CONFIGURED": "1", "MSWEA_SILENT_STARTUP": "1"},
    with_model=_MODEL,
    with_service=HarnessOptions(
        arguments=("--model", "openai/{model}", "--cost-limit", "0"),
        variables=_OPENAI
        | {
            "OPENAI_API_KEY": "{api_key}",
            "MSWEA_GLOBAL_CONFIG_DIR": "{scratch}",
            # The proxy counts the cost and retries.
            "MSWEA_COST_TRACKING": "ignore_errors",
            "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": "1",
        },
    ),
    report=ReportKeys(
        source="file",
        fields=("info.submission", "messages.-2.content", "info.exit_status"),
        cost_field="info.model_stats.instance_cost",
        expect=("info.exit_status=Submitted",),
        request="Hand in your report with your last command: have it print the line"
        " COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT, and then the report.",
    ),
    install="uv tool install mini-swe-agent",
)

BUILT_IN: Mapping[str, Harness] = {
    "claude": _CLAUDE,
    "codex": _CODEX,
    "gemini": _GEMINI,
    "pi": _PI,
    "opencode": _OPENCODE,
    "cursor-agent": _CURSOR,
    "aider": _AIDER,
    "mini": _MINI,
}
