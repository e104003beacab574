"""Reading the servers, and the variables that lead to them, from CI and compose files."""

import textwrap

from stress_stack.environment.declared_services import declared_services


def declared(files, root=""):
    return declared_services({p: textwrap.dedent(t).encode() for p, t in files.items()}, root)


def test_a_compose_file_gives_its_applications_variables_with_localhost_for_each_server():
    compose = """
        services:
          web:
            env_file: .env.dev
            environment:
              - DATABASE_URL=postgresql://db:db@db:5432/${DB_NAME:-db}
              - REDIS_HOST=cache
              - API_KEY=abc
          db:
            image: "postgis/postgis:${VERSION:-15}-3.4"
            environment: {POSTGRES_USER: "${DB_USER}", POSTGRES_DB: 'it"s'}
            ports: ["6543:5432"]
          cache: {image: "valkey/valkey:8"}
    """
    found = declared({"api/compose.yaml": compose, "api/.env.dev": "DB_USER='db'\n"}, "api")
    assert found.programs == ("postgresql=15", "redis-server")
    variables = dict(found.variables)
    assert variables["DATABASE_URL"] == "postgresql://db:db@localhost:5432/db"
    assert (variables["REDIS_HOST"], variables["DB_USER"]) == ("localhost", "db")
    assert "API_KEY" not in variables
    assert found.services[0].ready.endswith("-p 5432")
    assert """'CREATE DATABASE "it""s"'""" in found.services[0].command


def test_gitlab_names_a_server_by_its_image_or_its_alias():
    jobs = """
        variables: {POSTGRES_DB: shop, PGHOST: postgres, CACHE_URL: "redis://:word@fast/1"}
        test:
          services: ["postgres:14", {name: "redis:7", alias: fast}]
          script: [pytest]
    """
    found = declared({".gitlab-ci.yml": jobs})
    assert dict(found.variables) == {
        "CACHE_URL": "redis://:word@localhost/1",
        "PGHOST": "localhost",
        "POSTGRES_DB": "shop",
    }
    assert found.services[1].command.endswith("--requirepass word")


def test_other_containers_and_malformed_files_declare_nothing():
    files = {"compose.yml": "services: {web: {image: nginx}, odd: 3}", "docker-compose.yml": "{"}
    assert declared(files) is None
