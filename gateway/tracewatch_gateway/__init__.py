"""The gateway: every HTTP interface, as stateless adapters over the gRPC services."""
