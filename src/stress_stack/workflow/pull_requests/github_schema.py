"""The parts of GitHub's answers that we read, by the names that its REST API gives them."""

from pydantic import AwareDatetime, BaseModel


class User(BaseModel):
    login: str


class Repository(BaseModel):
    html_url: str


class BranchRef(BaseModel):
    ref: str
    sha: str
    repo: Repository | None = None


class PullRequest(BaseModel):
    number: int
    html_url: str
    state: str
    title: str
    body: str | None = None
    draft: bool = False
    head: BranchRef
    base: BranchRef
    updated_at: AwareDatetime
    merged_at: str | None = None
    merge_commit_sha: str | None = None
    mergeable: bool | None = None
    """None while GitHub works it out, and in a listing."""
    mergeable_state: str = ""


class CheckOutput(BaseModel):
    title: str | None = None


class CheckRun(BaseModel):
    name: str
    status: str
    conclusion: str | None = None
    html_url: str | None = None
    output: CheckOutput = CheckOutput()


class WorkflowRun(BaseModel):
    id: int
    workflow_id: int
    event: str = ""
    name: str | None = None
    status: str | None = None
    conclusion: str | None = None
    html_url: str | None = None


class CommitStatus(BaseModel):
    context: str
    state: str
    description: str | None = None
    target_url: str | None = None


class Review(BaseModel):
    user: User | None = None
    state: str
    body: str | None = None
    commit_id: str | None = None


class Comment(BaseModel):
    id: int
    user: User | None = None
    body: str | None = None
    html_url: str = ""
    path: str | None = None
    line: int | None = None
    subject_type: str = "line"
    in_reply_to_id: int | None = None


class Merge(BaseModel):
    sha: str
