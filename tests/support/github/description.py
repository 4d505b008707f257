"""Holds the server and its clients to GitHub's own OpenAPI description and GraphQL schema.

Both are large, so the parts in use are cut out once and kept under .tools/. Where they are not
installed, the server validates nothing and runs GraphQL on fallback.graphql.
"""

import hashlib
import json
import os
from functools import cache
from pathlib import Path
from urllib.parse import quote

import graphql

from tests.support.github.wire import ROUTES
from tests.support.programs import TOOLS, need

OCTOKIT = TOOLS / "npm/node_modules/@octokit"
OPENAPI, GRAPHQL = "openapi/generated/api.github.com.json", "graphql-schema/schema.graphql"
JSON = "application/json"
PROSE = {"description", "example", "examples", "summary", "title", "externalDocs", "discriminator"}
GRAPHQL_FIELDS = {
    "Query": "repository viewer",
    "Actor": "login",
    "User": "login",
    "Bot": "login",
    "Mutation": (
        "enqueuePullRequest dequeuePullRequest markPullRequestReadyForReview resolveReviewThread"
    ),
    "Repository": "issue pullRequest mergeQueue ref",
    "Issue": "title body author editor lastEditedAt userContentEdits timelineItems",
    "UserContentEditConnection": "nodes",
    "UserContentEdit": "diff editedAt deletedAt editor",
    "IssueTimelineItemsConnection": "nodes",
    "LabeledEvent": "actor createdAt label",
    "Label": "name",
    "RenamedTitleEvent": "actor createdAt previousTitle currentTitle",
    "Ref": "refUpdateRule",
    "RefUpdateRule": "requiredApprovingReviewCount requiresCodeOwnerReviews viewerCanPush "
    "requiresConversationResolution requiresLinearHistory requiresSignatures",
    "MergeQueue": "id",
    "MergeQueueEntry": "id",
    "PullRequest": "id isDraft isInMergeQueue merged reviewThreads timelineItems",
    "PullRequestTimelineItemsConnection": "nodes",
    "PullRequestCommit": "id",
    "AddedToMergeQueueEvent": "id",
    "RemovedFromMergeQueueEvent": "id reason beforeCommit",
    "Commit": "oid",
    "PullRequestReviewThreadConnection": "nodes pageInfo",
    "PullRequestReviewThread": "id isResolved comments",
    "PullRequestReviewCommentConnection": "nodes",
    "PullRequestReviewComment": "id",
    "PageInfo": "hasNextPage endCursor",
    "EnqueuePullRequestPayload": "mergeQueueEntry",
    "DequeuePullRequestPayload": "mergeQueueEntry",
    "MarkPullRequestReadyForReviewPayload": "pullRequest",
    "ResolveReviewThreadPayload": "thread",
}


def in_use():
    """Always so in CI, where `require` then fails a test that lacks the description."""
    installed = all((OCTOKIT / source).exists() for source in (OPENAPI, GRAPHQL))
    return installed or bool(os.environ.get("CI"))


def require():
    for source in (OPENAPI, GRAPHQL):
        need(OCTOKIT / source, "GitHub's API description")


def _kept(source, wanted, trim):
    source = OCTOKIT / source
    key = repr((wanted, source.stat().st_size, Path(__file__).read_text()))
    path = TOOLS / "github" / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}-{source.name}"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_text(trim(source.read_text(), wanted))
        draft.rename(path)
    return path.read_text()


def _trim_openapi(text, operations):
    whole = json.loads(text)

    def inline(node, within=(), names=False):
        if isinstance(node, list):
            return [inline(item, within) for item in node]
        if not isinstance(node, dict):
            return node
        if reference := node.get("$ref"):
            _, _, kind, name = reference.split("/")
            target = whole["components"][kind][name]
            return {} if reference in within else inline(target, (*within, reference))
        bare = {
            key: inline(value, within, names=key == "properties" and not names)
            for key, value in node.items()
            if names or not (key in PROSE or key.startswith("x-"))
        }
        return _admitting_null(bare) if bare.get("nullable") is True else bare

    paths = {}
    for method, template in operations:
        paths.setdefault(template, {})[method] = inline(whole["paths"][template][method])
    info = {"title": "GitHub", "version": whole["info"]["version"]}
    return json.dumps({"openapi": whole["openapi"], "info": info, "paths": paths})


def _admitting_null(schema):
    """GitHub means `nullable` to reach into an `enum` or an `allOf`; a validator does not."""
    if len(schema.get("allOf", ())) == 1:
        schema = schema.pop("allOf")[0] | schema
    return schema | ({"enum": [*schema["enum"], None]} if "enum" in schema else {})


def _trim_graphql(text, fields):
    """A query that is valid against this part of the schema is valid against the whole."""
    types = graphql.build_schema(text, assume_valid=True).type_map
    parts, inputs = [], set()
    for name, wanted in fields.items():
        kept = [types[name].fields[field] for field in wanted.split()]
        lines = "\n".join(graphql.print_ast(field.ast_node) for field in kept)
        kind = "interface" if graphql.is_interface_type(types[name]) else "type"
        known = [each.name for each in types[name].interfaces if each.name in fields]
        implements = f"implements {' & '.join(known)}" if known else ""
        parts.append(f"{kind} {name} {implements} {{\n{lines}\n}}")
        results = (graphql.get_named_type(field.type) for field in kept)
        inputs |= {result.name for result in results if graphql.is_scalar_type(result)}
        inputs |= {graphql.get_named_type(a.type).name for f in kept for a in f.args.values()}
        for union in filter(graphql.is_union_type, (graphql.get_named_type(f.type) for f in kept)):
            members = [member.name for member in union.types if member.name in fields]
            parts.append(f"union {union.name} = {' | '.join(members)}")
    for name in list(inputs):
        within = getattr(types[name], "fields", {}).values()
        inputs |= {graphql.get_named_type(field.type).name for field in within}
    parts += [
        graphql.print_type(types[name])
        for name in sorted(inputs - set(graphql.specified_scalar_types))
    ]
    return "\n".join(parts)


@cache
def graphql_schema():
    sdl = _kept(GRAPHQL, GRAPHQL_FIELDS, _trim_graphql)
    return graphql.build_schema(sdl, assume_valid=True)


@cache
def fallback_graphql_schema():
    return graphql.build_schema(Path(__file__).with_name("fallback.graphql").read_text())


@cache
def _description():
    operations = sorted((route.method.lower(), route.template) for route in ROUTES)
    return json.loads(_kept(OPENAPI, operations, _trim_openapi))


@cache
def _validator():
    from jsonschema_path import SchemaPath
    from openapi_core import Config, OpenAPI

    return OpenAPI(SchemaPath.from_dict(_description()), Config(spec_validator_cls=None))


def _operation(route):
    return _description()["paths"][route.template][route.method.lower()]


def _schema(holder):
    return holder.get("content", {}).get(JSON, {}).get("schema", {})


def complete(route, answer):
    """Adds the required fields that the server has no opinion on, such as the many URLs."""
    described = _operation(route)["responses"].get(str(answer.status), {})
    answer.body = _filled(_schema(described), answer.body)


def _filled(schema, value):
    if isinstance(value, list):
        return [_filled(schema.get("items", {}), item) for item in value]
    if not isinstance(value, dict):
        return value
    if "anyOf" in schema:
        schema = schema["anyOf"][0]
    for part in schema.get("allOf", ()):
        value = _filled(part, value)
    properties = schema.get("properties", {})
    blanks = {name: _blank(properties.get(name, {})) for name in schema.get("required", ())}
    return {name: _filled(properties.get(name, {}), v) for name, v in (blanks | value).items()}


def _blank(schema):
    if options := schema.get("oneOf") or schema.get("anyOf"):
        return _filled(options[0], _blank(options[0]))
    if schema.get("nullable"):
        return None
    if "enum" in schema:
        return schema["enum"][0]
    texts = {"uri": "https://example.com/", "date-time": "2026-01-01T00:00:00Z"}
    others = {"object": {}, "array": [], "integer": 0, "number": 0, "boolean": False}
    return others.get(schema.get("type"), texts.get(schema.get("format"), ""))


def violations(route, parameters, request, answer):
    """What is wrong with one exchange."""
    from openapi_core.testing import MockRequest, MockResponse

    operation = _operation(route)
    path = route.template.format(**{k: quote(v, safe="") for k, v in parameters.items()})
    asked = MockRequest(
        "http://github", route.method, path, args=request.query, data=request.data or None
    )
    faults = []
    # The description allows any unknown key, so a misspelt `sha` would merge unpinned.
    known = {parameter["name"] for parameter in operation.get("parameters", ())}
    faults += [f"unknown parameter {name}" for name in request.query.keys() - known]
    if keys := _schema(operation.get("requestBody", {})).get("properties"):
        faults += [f"unknown key {name}" for name in request.body.keys() - keys.keys()]
    if request.headers.get("X-GitHub-Api-Version") != "2022-11-28":
        faults.append("the API version is not pinned")
    try:
        _validator().validate_request(asked)
        # The description lists few of the refusals that GitHub gives, and few of its 304s.
        if answer.status != 304 and (
            answer.status < 400 or str(answer.status) in operation["responses"]
        ):
            data = json.dumps(answer.body).encode()
            _validator().validate_response(asked, MockResponse(data, answer.status, answer.headers))
    except Exception as error:
        causes = getattr(error.__cause__, "schema_errors", ())
        details = [f"{cause.json_path}: {cause.message[-200:]}" for cause in causes]
        faults.append(f"{type(error).__name__}: {details or str(error)[:300]}")
    return [f"{route.operation}: {fault}" for fault in faults]
