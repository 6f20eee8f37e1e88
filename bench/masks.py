"""Times the token masks of JSON schemas: python bench/masks.py MODEL, where MODEL may be a vocabulary alone."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]


def hard_schemas() -> dict[str, Any]:
    text = {"type": "string"}
    levels: dict[str, Any] = {"20": {**text, "maxLength": 50}}
    for i in range(20):
        items = {"items": {"$ref": f"#/$defs/{i + 1}"}, "maxItems": 1}
        levels[str(i)] = {"anyOf": [{**items, "minItems": 1}, {**items, "minItems": 1}]}
    variants = [
        {"properties": {"kind": {"const": f"kind {i}"}, f"field{i}": text}, "required": ["kind"], "type": "object"}
        for i in range(300)
    ]
    return {
        "a counted class": {"type": "string", "pattern": "^[a-zA-Z ]{1,200}$"},
        "100,000 values": {"enum": [f"{i * 7919:x} value" for i in range(100_000)]},
        "1,000 optional keys": {"properties": {f"key_{i}": text for i in range(1000)}},
        "300 variants": {"oneOf": variants},
        "ambiguous nesting": {"$defs": levels, "$ref": "#/$defs/0"},
    }


def main() -> None:
    cases = json.loads((ROOT / "tests/oracle/schemas.json").read_text(encoding="utf-8"))
    groups = {"schemas.json": [case["schema"] for case in cases]}
    groups |= {name: [schema] for name, schema in hard_schemas().items()}
    for name, schemas in groups.items():
        jobs = "".join(json.dumps({"schema": schema, "walks": 4, "hurry_after": 100}) for schema in schemas)
        output = subprocess.check_output([ROOT / "build/tests/grammar_walk", sys.argv[1]], input=jobs, text=True)
        answers = [json.loads(line) for line in output.splitlines()]
        if errors := [answer["error"] for answer in answers if answer["error"]]:
            sys.exit(errors[0])
        compile_ms = 1000 * max(answer["compile_seconds"] for answer in answers)
        mean = 1000 * sum(answer["mask_seconds"] for answer in answers) / sum(answer["masks"] for answer in answers)
        slowest = 1000 * max(answer["slowest_mask_seconds"] for answer in answers)
        print(f"{name:20} compile {compile_ms:7.1f} ms   mask: mean {mean:6.3f} ms, slowest {slowest:6.1f} ms")


if __name__ == "__main__":
    main()
