"""Generates the gRPC stubs from `protos/` on every build and install."""

import shutil
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

GOOGLE_PROTOS = ["google/api/annotations.proto", "google/api/http.proto"]


class StubGenerator(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        copy_google_protos(root / "build" / "protos")
        generate_stubs(root)


def copy_google_protos(folder: Path) -> None:
    """Puts the imported protos where both protoc and buf find them without a registry."""
    for name in GOOGLE_PROTOS:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(distribution("googleapis-common-protos").locate_file(name), folder / name)


def generate_stubs(root: Path) -> None:
    package = root / "common" / "tracewatch"
    shutil.rmtree(package, ignore_errors=True)
    protos = sorted(str(path.relative_to(root)) for path in root.glob("protos/**/*.proto"))
    outputs = [
        f"--{plugin}_out=common" for plugin in ("python", "grpc_python", "mypy", "mypy_grpc")
    ]
    # The stubs drop comments; this set keeps them for the API reference.
    outputs += ["--descriptor_set_out=build/protos.binpb", "--include_source_info"]
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-Iprotos", "-Ibuild/protos"]
    subprocess.run([*protoc, *outputs, *protos], cwd=root, check=True)
    shutil.move(root / "build" / "protos.binpb", package)
    for folder in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (folder / "__init__.py").touch()
    (package / "py.typed").touch()
