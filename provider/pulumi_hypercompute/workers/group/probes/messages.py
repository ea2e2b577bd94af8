"""The messages of TensorFlow's WorkerService that the probes use.

They live in a private pool under our own package name. In protobuf's default pool they would clash
with TensorFlow's own, in a process that imports both.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

GET_STATUS = "/tensorflow.WorkerService/GetStatus"
COMPLETE_GROUP = "/tensorflow.WorkerService/CompleteGroup"

_PACKAGE = "hypercompute.workers"

# An embedded DeviceAttributes is declared as bytes, which is the same on the wire. That way a device
# goes back to its worker exactly as it came, with any field that a later TensorFlow adds.
_MESSAGES = {
    "DeviceAttributes": {
        "name": (1, "string"),
        "device_type": (2, "string"),
        "memory_limit": (4, "int64"),
        "incarnation": (6, "fixed64"),
        "physical_device_desc": (7, "string"),
    },
    "GetStatusResponse": {"device_attributes": (1, "repeated bytes")},
    "CompleteGroupRequest": {
        "group_key": (1, "int32"),
        "group_size": (2, "int32"),
        "device_type": (3, "string"),
        "device_name": (4, "repeated string"),
        "device_attributes": (6, "bytes"),
    },
    "CompleteGroupResponse": {
        "group_key": (1, "int32"),
        "group_size": (2, "int32"),
        "device_name": (5, "repeated string"),
        "device_attributes": (8, "repeated bytes"),
    },
}


def _build() -> dict[str, Any]:
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(
        name="hypercompute/workers.proto", package=_PACKAGE, syntax="proto3"
    )
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, (number, kind) in fields.items():
            message.field.add(
                name=name,
                number=number,
                type=kinds.Type.Value(f"TYPE_{kind.split()[-1].upper()}"),
                label=kinds.LABEL_REPEATED if kind.startswith("repeated") else kinds.LABEL_OPTIONAL,
            )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {
        name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"{_PACKAGE}.{name}"))
        for name in _MESSAGES
    }


_CLASSES = _build()
DeviceAttributes = _CLASSES["DeviceAttributes"]
GetStatusResponse = _CLASSES["GetStatusResponse"]
CompleteGroupRequest = _CLASSES["CompleteGroupRequest"]
CompleteGroupResponse = _CLASSES["CompleteGroupResponse"]
