"""How many of JSONSchemaBench's real schemas are enforced in full: python bench/schemas.py MODEL FOLDER

FOLDER is maskbench/data in github.com/guidance-ai/jsonschemabench. MODEL may be a vocabulary alone, and a small one is
quickest. The jsonschema package judges each instance that fits, and what random walks under the masks write.
"""

import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator  # type: ignore[import-untyped]
from jsonschema.validators import validator_for  # type: ignore[import-untyped]

ROOT = Path(__file__).resolve().parents[1]
REAL = re.compile("Github_|Glaive|JsonSchemaStore|Kubernetes|Snowplow|WashingtonPost")


def judge(name: str, case: dict[str, Any], answer: dict[str, Any], counts: Counter[str]) -> None:
    kind = validator_for(case["schema"], Draft202012Validator)
    validator = kind(case["schema"], format_checker=kind.FORMAT_CHECKER)
    suspects = [json.loads(walk["text"]) for walk in answer["walks"] if walk["text"]]
    counts["walks"] += len(suspects)
    for test, fits in zip(case.get("tests", []), answer["instances"], strict=True):
        label = "valid instances" if test["valid"] else "invalid instances"
        counts[label] += 1
        counts[f"{label} that fit"] += fits
        suspects += [test["data"]] * (fits and not test["valid"])
    for value in suspects:
        if not validator.is_valid(value):
            counts["values that fit, and that jsonschema refuses"] += 1
            print(name, json.dumps(value)[:300], next(validator.iter_errors(value)).message[-200:], file=sys.stderr)


def main() -> None:
    counts: Counter[str] = Counter({"values that fit, and that jsonschema refuses": 0})
    command = [str(ROOT / "build/tests/grammar_walk"), sys.argv[1]]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as walker:
        assert walker.stdin
        assert walker.stdout
        for path in sorted(path for path in Path(sys.argv[2]).iterdir() if REAL.match(path.name)):
            case = json.loads(path.read_bytes())
            instances = [json.dumps(test["data"], ensure_ascii=False) for test in case.get("tests", [])]
            job = {"source": json.dumps(case["schema"]), "instances": instances, "walks": 1, "hurry_after": 60}
            print(json.dumps(job), file=walker.stdin, flush=True)
            answer = json.loads(walker.stdout.readline())
            counts["schemas"] += 1
            if answer["error"]:
                counts["refused: " + answer["error"].split(": ", 1)[-1][:40]] += 1
            else:
                counts["schemas accepted"] += 1
                judge(path.name, case, answer, counts)
    for what, count in sorted(counts.items()):
        print(f"{count:6} {what}")


if __name__ == "__main__":
    main()
