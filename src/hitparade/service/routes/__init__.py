"""Implements the routes. A class here lists its `operations`, from which the OpenAPI document is made."""
