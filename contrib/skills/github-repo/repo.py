"""Sums up a GitHub repository, with a token that only the broker holds."""

import argparse
import base64
import json
import os
import subprocess
import sys
import urllib.parse
from typing import Any


def fetch(request: dict[str, Any]) -> dict[str, Any]:
    """Makes one request through the broker. An answer with any HTTP status is "ok"."""
    helper = subprocess.run([os.environ["POSTERN_FETCH"]], input=json.dumps(request).encode(),
                            stdout=subprocess.PIPE, check=False)
    answer: dict[str, Any] = json.loads(helper.stdout)
    if not answer["ok"]:
        sys.exit(f"{answer['reasonCode']}: {answer['error']}")
    return answer


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--repo", required=True)
    name = parser.parse_args().repo
    answer = fetch({
        "url": f"https://api.github.com/repos/{urllib.parse.quote(name)}",
        "headers": [{"name": "Accept", "value": "application/vnd.github+json"}],
        "credentialRef": "github",
    })
    if answer["status"] != 200:
        hint = "" if answer["credentialApplied"] else "; no token was sent"
        sys.exit(f"GitHub answered {answer['status']} for {name}{hint}")
    repo = json.loads(base64.b64decode(answer["bodyBase64"]))
    print(f"{repo['full_name']}: {repo['description'] or 'no description'}")
    print(f"{repo['stargazers_count']} stars, {repo['open_issues_count']} open issues")


if __name__ == "__main__":
    main()
