"""Checks traffic against Google's discovery documents, as google-api-python-client ships them."""

import copy
import functools
import importlib.util
import json
import re
from collections import defaultdict
from pathlib import Path

DOCUMENTS = Path(importlib.util.find_spec("googleapiclient").origin).parent / "discovery_cache" / "documents"
PREFIXES = {
    "/v2/": "tpu.v2",
    "/v2alpha1/": "tpu.v2alpha1",
    "/compute/v1/": "compute.v1",
    "/v1/": "hypercomputecluster.v1",
    "/v1beta/": "hypercomputecluster.v1beta",
}
ALIASES = {
    "tpu": "tpu.v2",
    "compute": "compute.v1",
    "cluster": "hypercomputecluster.v1",
    "hypercompute": "hypercomputecluster.v1",
    "hypercomputecluster": "hypercomputecluster.v1",
}
FORMATS = {
    "int64": r"-?\d+",
    "uint64": r"\d+",
    "byte": r"[\w+/-]*=*",
    "google-duration": r"-?\d+(\.\d{1,9})?s",
    "google-datetime": r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d)",
}
TYPES = {"string": (str,), "boolean": (bool,), "integer": (int,), "number": (int, float)}
TEXT = {"type": "string"}
# The TPU service's operations carry this type, which its own document does not describe.
COMMON_METADATA = {
    "type": "object",
    "properties": {
        **dict.fromkeys(("target", "verb", "statusDetail", "apiVersion"), TEXT),
        **{name: {"type": "string", "format": "google-datetime"} for name in ("createTime", "endTime")},
        "cancelRequested": {"type": "boolean"},
    },
}
TEXTS = {"type": "array", "items": TEXT}
_DIMENSIONS_INFO = {
    "dimensions": {"type": "object", "additionalProperties": TEXT},
    "details": {"type": "object", "properties": {"value": {"type": "string", "format": "int64"}}},
    "applicableLocations": TEXTS,
}
_QUOTA_INFO = {
    **dict.fromkeys(("name", "quotaId", "service", "containerType"), TEXT),
    "isPrecise": {"type": "boolean"},
    "dimensions": TEXTS,
    "dimensionsInfos": {"type": "array", "items": {"type": "object", "properties": _DIMENSIONS_INFO}},
}
_GET_QUOTA_INFO = {
    "httpMethod": "GET",
    "path": "v1/projects/{p}/locations/{l}/services/{s}/quotaInfos/{q}",
    "response": {"type": "object", "properties": _QUOTA_INFO},
}
# No document of Cloud Quotas is shipped. This is the one call in use, as google-cloud-quotas has it.
CLOUD_QUOTAS = {"parameters": {}, "methods": {"get": _GET_QUOTA_INFO}}


@functools.cache
def document(api):
    """`api` is a document's name (`tpu.v2alpha1`), or `tpu`, `compute` or `cluster` for the usual version."""
    if api in ALIASES:
        return document(ALIASES[api])
    if api == "cloudquotas.v1":
        return CLOUD_QUOTAS
    if api != "hypercomputecluster.v1beta":
        return json.loads((DOCUMENTS / f"{api}.json").read_text(encoding="utf-8"))
    # No v1beta document is shipped. This is v1 with the further fields that gcloud sends.
    beta = copy.deepcopy(document("hypercomputecluster.v1"))
    fields = {name: each.setdefault("properties", {}) for name, each in beta["schemas"].items()}
    for name in fields:
        if name.endswith("InstancesConfig") or name == "SlurmLoginNodes":
            fields[name]["networkTags"] = {"type": "array", "items": TEXT}
    fields["NewReservedInstancesConfig"].update(reservationBlock=TEXT, reservationSubBlock=TEXT)
    fields["StorageResourceConfig"]["existingNfs"] = {"type": "any"}
    nodes = {"nodes": {"type": "array", "items": {"type": "any"}}, "nextPageToken": TEXT}
    beta["schemas"]["ListNodesResponse"] = {"type": "object", "properties": nodes}
    clusters = beta["resources"]["projects"]["resources"]["locations"]["resources"]["clusters"]
    listing = clusters["methods"]["list"]
    path = f"{listing['flatPath']}/{{clustersId}}/nodes"
    listing = listing | {"flatPath": path, "response": {"$ref": "ListNodesResponse"}}
    clusters["resources"] = {"nodes": {"methods": {"list": listing}}}
    return beta


def schema(api, name):
    """One schema of a document, such as `schema("tpu.v2", "Node")`."""
    return document(api)["schemas"][name]


@functools.cache
def _methods(api):
    found, pending = defaultdict(list), [document(api)]
    while pending:
        resource = pending.pop()
        pending += resource.get("resources", {}).values()
        for method in resource.get("methods", {}).values():
            path = method.get("flatPath", method["path"])
            segments = re.split("[/:]", path if api == "compute.v1" else path.partition("/")[2])
            found[method["httpMethod"], len(segments), ":" in path].append((segments, method))
    return found


@functools.lru_cache(maxsize=4096)
def find_method(verb, path):
    """The document's name, the method, and the values in its path; None where there is no such call."""
    for prefix, api in [*PREFIXES.items(), ("/v1/", "cloudquotas.v1"), ("/v1/", "cloudbilling.v1")]:
        if not path.startswith(prefix):
            continue
        rest, custom = re.subn(r":(\w+)$", r"/\1", path.removeprefix(prefix))
        given = rest.split("/")
        for segments, method in _methods(api).get((verb, len(given), bool(custom)), []):
            pairs = list(zip(segments, given, strict=True))
            if all(want == got or (want.startswith("{") and got) for want, got in pairs):
                return api, method, {want.strip("{+}"): got for want, got in pairs if want.startswith("{")}
    return None


class _Checker:
    def __init__(self, api, query, *, request):
        self.api, self.request, self.found = api, request, []
        self.numbers = "enum-encoding=int" in query.get("$alt", "")

    def check(self, about, value, where):
        if "$ref" in about:
            about = schema(self.api, about["$ref"])
        kind = about["type"]
        if kind == "any" or (value is None and self.request):
            return
        if kind == "object" and isinstance(value, dict):
            self.check_object(about, value, where)
        elif kind == "array" and isinstance(value, list):
            for index, item in enumerate(value):
                self.check(about["items"], item, f"{where}[{index}]")
        elif "enum" in about:
            if value not in about["enum"] and not (self.numbers and type(value) is int):
                self.found.append(f"{where}: {value!r} is not one of {', '.join(about['enum'])}")
        elif self.request and about.get("format") in ("int64", "uint64") and type(value) is int:
            return
        elif type(value) not in TYPES.get(kind, ()):
            self.found.append(f"{where}: {value!r:.60} is not of type {kind}")
        elif about.get("format") in FORMATS and not re.fullmatch(FORMATS[about["format"]], value):
            self.found.append(f"{where}: {value!r:.60} is not in the format {about['format']}")

    def check_object(self, about, value, where):
        if "@type" in value and "properties" not in about:
            package, _, name = value["@type"].removeprefix("type.googleapis.com/google.").rpartition(".")
            if package == "cloud.common":
                about = COMMON_METADATA
            elif package == f"cloud.{self.api}" or (package, name) == ("protobuf", "Empty"):
                about = schema(self.api, name)
            elif package != "rpc":
                self.found.append(f"{where}: {value['@type']} is not a type of {self.api}")
            value = {key: item for key, item in value.items() if key != "@type"}
        for key, item in value.items():
            if field := about.get("properties", {}).get(key, about.get("additionalProperties")):
                self.check(field, item, f"{where}.{key}")
            else:
                self.found.append(f"{where}.{key}: no such field")

    def check_parameter(self, about, text, where):
        pattern = {"integer": r"-?\d+", "boolean": "(?i)true|false"}.get(about["type"], about.get("pattern"))
        if (pattern and not re.fullmatch(pattern, text)) or text not in about.get("enum", [text]):
            self.found.append(f"{where}: {text!r} is not a valid value")

    def check_mask(self, mask, body_schema):
        for path in mask.split(","):
            about = body_schema
            for part in re.sub("_(.)", lambda found: found[1].upper(), path).split("."):
                about = schema(self.api, about["$ref"]) if "$ref" in about else about
                about = about.get("properties", {}).get(part, {})
            if not about:
                self.found.append(f"query.updateMask: {path!r} is not a field")


def request_problems(exchange):
    if not (found := find_method(exchange.method, exchange.path)):
        return ["no such call"]
    api, method, in_path = found
    checker = _Checker(api, exchange.query, request=True)
    own = method.get("parameters", {})
    in_query = {name: about for name, about in own.items() if about["location"] == "query"}
    for name in in_path.keys() & own.keys():
        checker.check_parameter(own[name], in_path[name], f"path.{name}")
    for name, text in exchange.query.items():
        if about := in_query.get(name) or document(api)["parameters"].get(name):
            checker.check_parameter(about, text, f"query.{name}")
        elif name != "$alt":
            checker.found.append(f"query.{name}: no such parameter")
    for name, about in in_query.items():
        if about.get("required") and name not in exchange.query:
            checker.found.append(f"query.{name}: is required")
    if "request" in method:
        checker.check(method["request"], exchange.body, "body")
        if "updateMask" in exchange.query:
            checker.check_mask(exchange.query["updateMask"], method["request"])
    elif exchange.body:
        checker.found.append("body: the call takes none")
    return checker.found


def answer_problems(exchange):
    if exchange.status == 0:
        return []
    if exchange.status != 200:
        error = exchange.response.get("error", {})
        extra = "errors" if exchange.path.startswith(("/compute/", "/batch/compute")) else "status"
        whole = error.get("code") == exchange.status and error.get("message") and error.get(extra)
        return [] if whole else [f"answer: an error needs code, message and {extra}"]
    if not (found := find_method(exchange.method, exchange.path)):
        return ["answer: 200 to a call that does not exist"]
    checker = _Checker(found[0], exchange.query, request=False)
    checker.check(found[1].get("response", {"type": "object"}), exchange.response, "answer")
    return checker.found


def problems(exchange):
    """All that is wrong with a request (path, method, query, body) and its answer."""
    found = request_problems(exchange) + answer_problems(exchange)
    return [f"{exchange.method} {exchange.path}: {problem}" for problem in found]
