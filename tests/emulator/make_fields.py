"""Writes the emulator's table of field names and types from Google's discovery documents.

Run it after upgrading google-api-python-client: `python tests/emulator/make_fields.py`.
"""

import copy
import json
from pathlib import Path

import googleapiclient

DOCUMENTS = Path(googleapiclient.__file__).parent / "discovery_cache" / "documents"
TABLE = Path(__file__).parents[2] / "provider" / "pulumi_hypercompute" / "emulator" / "fields.json"
TPU = ["Node", "QueuedResource", "GetGuestAttributesRequest", "AcceleratorType"]
TPU_ALPHA = ["PerformMaintenanceRequest", "PerformMaintenanceQueuedResourceRequest"]
COMPUTE = [
    "InstanceGroupManager",
    "InstanceGroupManagerResizeRequest",
    "InstanceGroupManagersApplyUpdatesRequest",
    "InstanceGroupManagersDeleteInstancesRequest",
    "InstanceGroupManagersSetInstanceTemplateRequest",
    "InstanceGroupsSetNamedPortsRequest",
    "InstanceTemplate",
    "InstancesReportHostAsFaultyRequest",
    "ResourcePolicy",
]
FORMATS = {"int32", "int64", "uint64", "google-duration", "google-datetime"}


def numbers(client, message, field):
    """Discovery documents give no enum numbers, so those come from the client where it has the field."""
    pending = [getattr(client, root).pb().DESCRIPTOR for root in [*TPU, "Cluster"] if hasattr(client, root)]
    while pending:
        descriptor = pending.pop()
        for candidate in descriptor.fields:
            if descriptor.name == message and candidate.json_name == field and candidate.enum_type:
                return {value.name: value.number for value in candidate.enum_type.values}
            if candidate.message_type and "protobuf" not in candidate.message_type.full_name:
                pending.append(candidate.message_type)
    return {}


def messages(document, roots, client=None):
    schemas = json.loads((DOCUMENTS / f"{document}.json").read_text())["schemas"]
    table, pending = {}, list(roots)

    def type_of(schema, message, field):
        if "$ref" in schema:
            pending.append(schema["$ref"])
            return schema["$ref"]
        if "enum" in schema:
            known = numbers(client, message, field) if client else {}
            return {"enum": {name: known.get(name) for name in schema["enum"]}}
        if schema["type"] == "array":
            return {"list": type_of(schema["items"], message, field)}
        if "additionalProperties" in schema:
            return {"map": type_of(schema["additionalProperties"], message, field)}
        if "properties" in schema:
            schemas[f"{message}.{field}"] = schema
            return type_of({"$ref": f"{message}.{field}"}, message, field)
        return schema["format"] if schema.get("format") in FORMATS else schema["type"]

    while pending:
        name = pending.pop()
        if name not in table:
            table[name] = {
                ("*" if schema.get("readOnly") else "") + field: type_of(schema, name, field)
                for field, schema in schemas[name].get("properties", {}).items()
            }
    return table


def with_beta_fields(v1):
    """No discovery document for v1beta is published with the client; these are the fields gcloud sends."""
    beta = copy.deepcopy(v1)
    for kind in ("OnDemand", "Spot", "Reserved", "FlexStart"):
        beta[f"New{kind}InstancesConfig"]["networkTags"] = {"list": "string"}
    beta["SlurmLoginNodes"]["networkTags"] = {"list": "string"}
    beta["NewReservedInstancesConfig"] |= {"reservationBlock": "string", "reservationSubBlock": "string"}
    beta["StorageResourceConfig"]["existingNfs"] = {"map": "any"}
    return beta


def build():
    from google.cloud import hypercomputecluster_v1, tpu_v2, tpu_v2alpha1

    clusters = messages("hypercomputecluster.v1", ["Cluster"], hypercomputecluster_v1)
    return {
        "compute/v1": messages("compute.v1", COMPUTE),
        "cluster/v1": clusters,
        "cluster/v1beta": with_beta_fields(clusters),
        "tpu/v2": messages("tpu.v2", TPU, tpu_v2),
        "tpu/v2alpha1": messages("tpu.v2alpha1", TPU + TPU_ALPHA, tpu_v2alpha1),
    }


if __name__ == "__main__":
    blocks = [
        f' "{api}": {{\n'
        + ",\n".join(f'  "{name}": {json.dumps(fields)}' for name, fields in sorted(table.items()))
        + "\n }"
        for api, table in build().items()
    ]
    TABLE.write_text("{\n" + ",\n".join(blocks) + "\n}\n")
