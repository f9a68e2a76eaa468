"""The REST API described: an OpenAPI document made from the protos, and a page to read it."""
