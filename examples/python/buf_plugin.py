"""Lets buf run the Python generators of grpcio-tools, which are not plugins of their own."""

import sys
import tempfile
from pathlib import Path

from google.protobuf.compiler.plugin_pb2 import CodeGeneratorRequest, CodeGeneratorResponse
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from grpc_tools import protoc

request = CodeGeneratorRequest.FromString(sys.stdin.buffer.read())
response = CodeGeneratorResponse(supported_features=CodeGeneratorResponse.FEATURE_PROTO3_OPTIONAL)

with tempfile.TemporaryDirectory() as folder:
    descriptors = Path(folder, "descriptors.binpb")
    descriptors.write_bytes(FileDescriptorSet(file=request.proto_file).SerializeToString())
    outputs = [f"--{generator}_out={folder}" for generator in ("python", "pyi", "grpc_python")]
    arguments = [f"--descriptor_set_in={descriptors}", *outputs, *request.file_to_generate]
    if protoc.main(["protoc", *arguments]):
        response.error = "protoc failed"
    for path in sorted(Path(folder).rglob("*.py*")):
        response.file.add(name=path.relative_to(folder).as_posix(), content=path.read_text())

sys.stdout.buffer.write(response.SerializeToString())
