"""Errors in the shapes that agents give them. The words are this file's own."""

import json

import pytest

from autopilot.agents.acp.errors import classify


def internal(words="", **data):
    message = f"Internal error: {words}" if words else "Internal error"
    return {"code": -32603, "message": message, "data": data or None}


def with_status(status, words):
    """As Gemini CLI passes on what its provider said."""
    return {"code": status, "message": json.dumps({"error": {"code": status, "message": words}})}


@pytest.mark.parametrize(
    "error, outcome",
    [
        ({"code": -32000, "message": "Log in first"}, "refused"),
        ({"code": -32004, "message": "Busy"}, "limit"),
        (with_status(401, "No"), "refused"),
        (with_status(429, "See your plan and billing"), "limit"),
        (with_status(503, "Later"), "limit"),
        (with_status(400, "API key not valid"), "refused"),
        (with_status(400, "You are at your specified API usage limits"), "refused"),
        (with_status(400, "The input token count is 1300000"), "crashed"),
        (with_status(404, "No such model"), "crashed"),
        (internal(details="403 No"), "refused"),
        (internal(details="429 Slow down"), "limit"),
        (internal(details="429 insufficient_quota"), "refused"),
        (internal(details="402 The five-hour usage limit is used up"), "limit"),
        (internal(details="Connection error."), "limit"),
        (internal(details="400 prompt is too long: 500 tokens over"), "crashed"),
        (internal("API Error: 529 Busy"), "limit"),
        (internal("unexpected status 401"), "refused"),
        (internal("invalid x-api-key", errorName="APIError"), "refused"),
        (internal("The OAuth token has expired"), "refused"),
        (internal("The credit balance is too low"), "refused"),
        (internal("You are out of extra usage"), "refused"),
        (internal("The workspace is at its spend cap"), "refused"),
        (internal(codexErrorInfo="usageLimitExceeded"), "limit"),
        (internal("Over the model's quota of tokens", errorName="ContextOverflowError"), "crashed"),
        (internal("Cannot parse line 429 of main.py"), "crashed"),
        (internal(), "crashed"),
        ({"code": "odd", "message": None, "data": [1]}, "crashed"),
    ],
)
def test_outcome(error, outcome):
    assert classify(error).outcome == outcome


@pytest.mark.parametrize(
    "error, detail",
    [
        (internal(details="429 Slow down"), "429 Slow down"),
        (internal("No credit", service="session"), "No credit"),
        (with_status(401, "Bad key"), "Bad key"),
        ({"code": -32602, "message": "Invalid params", "data": "cwd"}, "Invalid params: cwd"),
        (internal(), "error -32603"),
    ],
)
def test_the_detail_is_what_a_person_needs(error, detail):
    assert classify(error).detail == detail
