"""`tracewatch projects`, `tracewatch keys` and `tracewatch sign-in`."""

from typing import Annotated

import typer

from tracewatch_cli import lookup
from tracewatch_cli.client import connect, path_segment
from tracewatch_cli.options import As, DataDir
from tracewatch_cli.output import Format, pick, print_result, warn

projects = typer.Typer(no_args_is_help=True, help="List and create projects.")
keys = typer.Typer(no_args_is_help=True, help="List, create and revoke API keys.")


@projects.command("list")
def list_projects(form: As = Format.TABLE, data_dir: DataDir = None) -> None:
    """List the projects that the key can open."""
    with connect(data_dir) as client:
        listed = client.list_all("/projects", "projects")
    rows = [pick(project, "id", "name", "description") for project in listed]
    print_result(form, {"projects": listed}, rows)


@projects.command("create")
def create_project(
    name: str,
    description: Annotated[str, typer.Option(help="Free text.")] = "",
    data_dir: DataDir = None,
) -> None:
    """Create a project, and print its id."""
    with connect(data_dir) as client:
        print(
            client.call("POST", "/projects", json={"name": name, "description": description})["id"]
        )


@keys.command("list")
def list_keys(form: As = Format.TABLE, data_dir: DataDir = None) -> None:
    """List the keys, without their secrets."""
    with connect(data_dir) as client:
        listed = client.list_all("/api-keys", "api_keys")
    rows = [pick(key, "id", "name", "scope", "project_id") for key in listed]
    print_result(form, {"api_keys": listed}, rows)


@keys.command("create")
def create_key(
    name: str,
    scope: Annotated[str, typer.Option(help="ingest, read or admin.")],
    project: Annotated[
        str | None,
        typer.Option(
            "--project",
            "-p",
            envvar="TRACEWATCH_PROJECT",
            help="The one project that it serves, by name or id.",
            show_default="all projects",
        ),
    ] = None,
    data_dir: DataDir = None,
) -> None:
    """Create a key, and print its secret this once."""
    with connect(data_dir) as client:
        project_id = None if project is None else lookup.project_id(client, project)
        body = {"name": name, "scope": scope, "project_id": project_id}
        created = client.call("POST", "/api-keys", json=body)
    serves = f"project {project_id}" if project_id else "all projects"
    warn(f"Key {created['id']} serves {serves}. Its secret is not shown again.")
    print(created["key"])


@keys.command("revoke")
def revoke_key(
    key_id: Annotated[str, typer.Argument(help="Its id, not its secret.")], data_dir: DataDir = None
) -> None:
    """Revoke a key. It stops working within 5 seconds."""
    with connect(data_dir) as client:
        client.call("DELETE", f"/api-keys/{path_segment(key_id)}")


def sign_in(data_dir: DataDir = None) -> None:
    """Print a link that signs a browser in to the dashboard, once, within 15 minutes."""
    with connect(data_dir) as client:
        print(client.url + client.call("POST", "/sign-in-links")["path"])
