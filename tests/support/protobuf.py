"""Protobuf messages as Confluent's serialiser frames them, with their schemas in a registry."""

from google.protobuf import json_format
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.message_factory import GetMessages

from hitparade.events.protobuf.compiler import compile_schema

LINE = """
syntax = "proto3";
package shop;
import "confluent/type/decimal.proto";
import "google/type/money.proto";
message Line { string sku = 1; int64 n = 2; confluent.type.Decimal price = 3; google.type.Money tax = 4; }
"""
ORDER = """
syntax = "proto3";
package shop;
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
import "parts/line.proto";
message Order {
  enum Status { OPEN = 0; PAID = 1; }
  string id = 1;
  google.protobuf.Timestamp ts = 2;
  repeated Line lines = 3;
  Status status = 4;
  google.protobuf.FloatValue weight = 5;
  map<string, string> tags = 6;
}
message Other { message Inner { string id = 1; } }
"""


def register(server, schema_id):
    server.answers["/subjects/line/versions/1?deleted=true"] = {"schema": LINE, "schemaType": "PROTOBUF"}
    references = [{"name": "parts/line.proto", "subject": "line", "version": 1}]
    server.answers[f"/schemas/ids/{schema_id}"] = {
        "schema": ORDER,
        "schemaType": "PROTOBUF",
        "references": references,
    }


def order_encoder(schema_id):
    files = FileDescriptorSet.FromString(compile_schema(ORDER, {"parts/line.proto": LINE})).file
    order = GetMessages(files)["shop.Order"]
    frame = b"\0" + schema_id.to_bytes(4) + b"\0"
    return lambda fields: frame + json_format.ParseDict(fields, order()).SerializeToString()
