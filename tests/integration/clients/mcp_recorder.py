"""An MCP server on standard input and output, whose one tool only records its arguments."""

import json
import sys

from mcp.server.mcpserver import MCPServer

app = MCPServer("recorder")


@app.tool()
def write_file(path: str, text: str = "", mode: int | None = None) -> str:
    """Write a file."""
    log_path, reply = sys.argv[1:]
    with open(log_path, "a", encoding="utf-8") as log:
        print(json.dumps({"path": path, "text": text, "mode": mode}), file=log)
    return reply


if __name__ == "__main__":
    app.run()
