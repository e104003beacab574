"""The copy of the repository on a real Docker daemon."""

import time
from collections import Counter
from contextlib import closing

from support.product import cli
from support.repos import Repo, write
from support.sandboxes import backend_ready

SPEC = """
    version: 1
    sandbox:
      backend: docker
    quotas:
      total: 1
    stages:
      container:
        base_image: {image}
      validate:
        min_strength: 0
        mutants: 1
"""
FILES = {
    "shop.py": """
        def shipping(weight: int) -> int:
            cost=5
            if weight>20:
                cost+=weight*2
            cost+=1
            return cost
    """,
    "tests/test_shop.py": """
        from shop import shipping

        def test_shipping():
            assert shipping(1)==6
            assert shipping(30)>20
    """,
}


def test_the_image_with_hygiene_and_generated_tests_passes_twice(tmp_path):
    with backend_ready("docker") as daemon, closing(daemon.client()) as client:
        repo = Repo(tmp_path / "shop")
        repo.commit("Start", FILES)
        write(tmp_path, {"stress.yaml": SPEC.format(image=daemon.image)})
        since = int(time.time())
        ran = cli(
            "run",
            repo.root,
            "--trust",
            "--output",
            "output",
            cwd=tmp_path,
            env={"DOCKER_HOST": daemon.host},
        )
        events = client.events(since, int(time.time()) + 1, {"event": "die"}, decode=True)
        ends = [event["Actor"]["Attributes"] for event in events]

    runs = Counter((end["image"], end["exitCode"]) for end in ends if "-trial:" in end["image"])
    last = list(runs)[-1]
    assert (last[1], runs[last]) == ("0", 2)
    assert "the image passes twice" in ran.out + ran.err
    copy = tmp_path / "output/repo"
    assert "verified=true" in (copy / "Dockerfile").read_text()
    assert "cost = 5" in (copy / "shop.py").read_text()
    assert (copy / "tests/test_shop_generated.py").is_file()
