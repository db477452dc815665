"""A tool in one line. Its JSON Schema would take several times the tokens."""

from typing import Any

from langchain_core.tools import BaseTool


def _parameter(name: str, schema: dict[str, Any]) -> str:
    optional = "?" if "default" in schema else ""
    choices = f": {'|'.join(map(str, schema['enum']))}" if "enum" in schema else ""
    return f"{name}{optional}{choices}"


def usage_of(tool: BaseTool) -> str:
    parameters = ", ".join(_parameter(name, schema) for name, schema in tool.args.items())
    return f"{tool.name}({parameters}): {' '.join(tool.description.split())}"
