"""What a benchmark measured, as a Markdown table and as JSON."""

from dataclasses import dataclass, field
from typing import Any

Results = list[dict[str, Any]]


@dataclass
class Row:
    """`value` is gunnel's. The goal bounds its ratio to `base`, or the value itself where there is no base."""

    model: str
    measure: str
    value: float
    base: float | None = None
    base_name: str = ""
    least: float | None = None
    most: float | None = None

    def met(self) -> bool:
        figure = self.value / self.base if self.base else self.value
        return (self.least is None or figure >= self.least) and (self.most is None or figure <= self.most)

    def markdown(self) -> str:
        goal = f">= {self.least:g}" if self.least else f"<= {self.most:g}" if self.most else ""
        beside = [f"{number(self.base)} ({self.base_name})", f"{self.value / self.base:.2f}"] if self.base else ["", ""]
        verdict = ("yes" if self.met() else "**no**") if goal else ""
        return "| " + " | ".join([self.model, self.measure, number(self.value), *beside, goal, verdict]) + " |"


@dataclass
class Report:
    command: list[str]
    devices: dict[str, str] = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    samples: dict[str, Results] = field(default_factory=dict)

    def markdown(self) -> str:
        lines = [f"- {name}: {device}" for name, device in self.devices.items()]
        lines += ["", "| Model | Measure | gunnel | Beside | Ratio | Goal | Met |", "|---|---|--:|--:|--:|---|---|"]
        lines += [row.markdown() for row in self.rows]
        return "\n".join(lines + [f"\nNot measured: {failure}" for failure in self.failures])

    def conclude(self) -> int:
        """Prints the table, and returns the exit status."""
        print(self.markdown())
        return 0 if all(row.met() for row in self.rows) and not self.failures else 1


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
