"""`stress-stack trust`"""

from dataclasses import replace
from typing import Annotated

import typer

from stress_stack.cli.console import ANSWER_IS_NO, BaseOption, JsonFlag, SpecFile, show, table
from stress_stack.spec import trust as trusting
from stress_stack.spec.loader import load_nearest
from stress_stack.spec.yaml_writer import inline
from stress_stack.store.values import plain
from stress_stack.workflow.merge_gate.rules import base_claim


def trust(
    file: SpecFile = None,
    check: Annotated[
        bool, typer.Option("--check", help="Only list what it asks for. Exit with 1 if untrusted.")
    ] = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="Take the trust back.")] = False,
    base: BaseOption = None,
    as_json: JsonFlag = False,
) -> None:

    if check and revoke:
        raise typer.BadParameter("give either --check or --revoke.")
    loaded = load_nearest(file)
    branch, shared = base_claim(loaded, base) or ("", None)
    if revoke:
        was = sum(trusting.revoke(each) for each in (loaded, shared) if each) > 0
        text = "The spec is no longer trusted." if was else "The spec was not trusted."
        show(as_json, {"trusted": False, "revoked": was}, text)
        return
    claims, doubtful = trusting.claims(loaded), trusting.untrusted(loaded)
    if not check:
        trusting.grant(loaded)
    for claim in trusting.claims(shared) if shared else ():
        if all((own.key, own.value) != (claim.key, claim.value) for own in claims):
            claims += (replace(claim, key=f"{claim.key} on {branch}"),)
            doubtful += () if claim.trusted else (claims[-1].key,)
    if shared and not check:
        trusting.grant(shared)
    rows = [("=" if c.trusted else "+", c.key, inline(c.value)) for c in claims]
    rows += [("-", key, "") for key in doubtful if all(key != claim.key for claim in claims)]
    is_trusted = not (check and doubtful)
    if not claims:
        verdict = "The spec asks for nothing that needs trust."
    elif is_trusted:
        verdict = "These are trusted until they change."
    else:
        verdict = "Not trusted as it stands. `stress-stack trust` allows these."
    has_credentials = trusting.trusts_code(loaded)
    installs = (
        "Installs get your credentials for package indexes and proxies, and can read them."
        if has_credentials
        else "Until `stress-stack trust`, installs get no credentials for indexes or proxies."
    )
    document = {"trusted": is_trusted, "keys": plain(claims), "changed": list(doubtful)}
    document["installs_get_credentials"] = has_credentials
    show(as_json, document, "\n".join([*table(rows), verdict, installs]))
    if not is_trusted:
        raise typer.Exit(ANSWER_IS_NO)
