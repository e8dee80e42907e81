#!/usr/bin/env bash
# usage: chat_server.sh PROGRAM PYTHON
# shellcheck source=tests/servers/common.sh
source "$(dirname "$0")/../servers/common.sh"

start "$1" --workers 2
# The client's last check sends the server SIGTERM.
"$2" "$(dirname "$0")/chat_client.py" "$port" "$pid"
finish
