"""The service's OpenAPI description, from the model's own columns."""

from typing import Any

from tabmill import __version__
from tabmill.forecast.runtime.history import History
from tabmill.kinds import Kind
from tabmill.model import Model
from tabmill.model.output import MOST_REASONS
from tabmill.related.runtime.table import RelatedTable

Schema = dict[str, Any]

TEXT: Schema = {"type": "string"}
NUMBER: Schema = {"type": "number"}
TYPES: dict[str, list[str]] = {
    Kind.NUMBER: ["number", "string"],
    Kind.BOOLEAN: ["boolean", "string"],
    Kind.DATE: ["string"],
    Kind.TEXT: ["string"],
    Kind.TAGS: ["string", "array"],
}
TYPES_OF_A_LEVEL = ["string", "number", "boolean"]
REFUSALS = {
    "400": "The body is not JSON or CSV.",
    "401": "The token is missing or wrong.",
    "413": "The body is too large.",
    "422": "A field or a parameter is missing or wrong.",
}


def openapi(model: Model, *, secured: bool) -> Schema:
    document: Schema = {
        "openapi": "3.1.0",
        "info": {"title": f"Predict {model.scorer.target.name}", "version": __version__},
        "paths": {
            "/predict": {"post": _predict(model)},
            "/model": {"get": _fact("model", "The facts of training.")},
            "/health": {"get": _fact("health", "The service is up.") | {"security": []}},
        },
        "components": {
            "schemas": {
                "Record": _record(model),
                "Envelope": _envelope(model),
                "Prediction": _prediction(model),
                "Error": _object({"error": TEXT}, ["error"]),
            }
        },
    }
    if secured:
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
    return document


def _predict(model: Model) -> Schema:
    parameters = {"reasons": {"type": "integer", "minimum": 0, "maximum": MOST_REASONS}}
    if model.scorer.bounds is not None:
        parameters["interval"] = NUMBER | {"exclusiveMinimum": 0, "exclusiveMaximum": 1}
    record, prediction, csv = _named("Record"), _named("Prediction"), {"text/csv": {"schema": TEXT}}
    bodies = _json({"anyOf": [record, _list_of(record), _named("Envelope")]}) | csv
    replies = _json({"anyOf": [prediction, _list_of(prediction)]}) | csv
    return {
        "operationId": "predict",
        "summary": "Score a record, a list of records or a CSV.",
        "parameters": [{"name": n, "in": "query", "schema": s} for n, s in parameters.items()],
        "requestBody": {"required": True, "content": bodies},
        "responses": {
            "200": {"description": "A prediction for each record, in order.", "content": replies},
            **{
                status: {"description": meaning, "content": _json(_named("Error"))}
                for status, meaning in REFUSALS.items()
            },
        },
    }


def _record(model: Model) -> Schema:
    columns = {}
    for name in model.scorer.reading.inputs:
        kind = model.scorer.kinds.get(name, Kind.CATEGORY)
        columns[name] = {"type": [*TYPES.get(kind, TYPES_OF_A_LEVEL), "null"], "description": kind}
        if levels := model.bundle.reference.levels.get(name):
            columns[name]["examples"] = levels
    return _object(columns, list(columns))


def _envelope(model: Model) -> Schema:
    fields, related = {"records": _list_of(_named("Record"))}, {}
    for side in model.scorer.sides:
        if isinstance(side, History):
            fields["history"] = _rows(side.reading.inputs)
        elif isinstance(side, RelatedTable) and side.used:
            related[side.name] = _rows(side.reading.inputs)
    return _object(fields | ({"related": _object(related, [])} if related else {}), ["records"])


def _rows(names: tuple[str, ...]) -> Schema:
    return _list_of(_object({name: {} for name in names}, list(names)))


def _prediction(model: Model) -> Schema:
    target = model.scorer.target
    is_number = not target.task.has_classes
    fields = {
        "prediction": NUMBER if is_number else {"enum": target.classes},
        "probabilities": {"type": "object", "additionalProperties": NUMBER},
        "notes": _list_of(TEXT),
    }
    fields |= {"points": {"type": "integer"}} if model.scorer.card else {}
    bounds = {"lower": NUMBER, "upper": NUMBER} if is_number else {}
    return _object(fields | bounds | {"reasons": _list_of(TEXT)}, list(fields))


def _fact(name: str, meaning: str) -> Schema:
    reply = {"description": meaning, "content": _json({"type": "object"})}
    return {"operationId": name, "responses": {"200": reply}}


def _object(properties: Schema, required: list[str]) -> Schema:
    return {"type": "object", "properties": properties, "required": required}


def _list_of(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _named(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _json(schema: Schema) -> Schema:
    return {"application/json": {"schema": schema}}
