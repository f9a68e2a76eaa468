"""REST, transcoded to gRPC from the annotations in the protos. No route is written by hand."""
