"""What the tests of approvals share."""

import json

from product import pick

# Put together here, so that none stands in the source.
TOKEN = "ghp" + "_Zq8kR2vLm9Tw4Bn7Yc1Hd6Fg3Js5Pa0UeXoW"
AWS_KEY = "AKIA" + "Q7W2E9R4T6Y1U8I3"
UPLOAD = "upload_confirmation_required"
SENSITIVE = "sensitive_egress_confirmation_required"
DESTRUCTIVE = "remote_destructive_confirmation_required"


def questions(postern):
    return postern.json("approvals")


def approve(postern, *options):
    """Approves the one question that waits, and returns it."""
    question, = questions(postern)
    postern("approve", question["id"], *options)
    return question


def watch(postern):
    """Starts a watcher, and returns a function that waits for its next question."""
    watcher = postern.spawn(postern.binary, "approvals", "--watch", "--json")
    assert "watching" in watcher.stderr.readline()

    def next_question():
        return json.loads(watcher.stdout.readline())
    next_question.process = watcher
    return next_question


def answers(postern):
    return pick(postern.audit("--source", "admin"), "reason", "approval")
