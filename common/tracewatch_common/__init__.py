"""What every part shares: settings, errors, access control, storage and gRPC plumbing."""
