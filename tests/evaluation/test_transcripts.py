"""From the calls of an attempt back to its conversations."""

from stress_stack.agents.models.apis.api import Exchange
from stress_stack.agents.models.budget import Usage
from stress_stack.evaluation.transcripts import Transcript, read_transcript


def test_a_subagent_and_a_shortened_context_are_conversations_of_their_own(tmp_path):
    """Each word is a message: the user's in lower case, and the model's in upper case."""
    transcript = Transcript("brief")
    for call in ("a B", "a B c D", "x Y", "a B c D e F", "x Y z Z", "summary G", "summary G h I"):
        *messages, reply = (
            {"role": "assistant" if word.isupper() else "user", "content": word}
            for word in call.split()
        )
        system = {"role": "system", "content": f"Call {call}"}
        tools = [{"name": messages[0]["content"]}]
        transcript.add_call(Exchange([system, *messages], tools, reply, Usage(), False))
    (tmp_path / "talk").write_bytes(transcript.content("Done.") + b'{"kind": "ca')

    read = read_transcript(tmp_path / "talk")

    talks = {c.tools[0]["name"]: [m["content"] for m in c.messages[1:]] for c in read.conversations}
    assert talks == {"a": [*"aBcDeF"], "x": [*"xYzZ"], "summary": ["summary", *"GhI"]}
    assert read.report == "Done."
