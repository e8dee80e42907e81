#!/usr/bin/env bash
# Tests manual.py itself: a wrong page must fail, and a new command must be run. Runs in sandbox.sh.
# shellcheck disable=SC2016  # the backticks are Markdown
set -euo pipefail

# follow TEXT: runs manual.py on a page that has a good command before TEXT.
follow() {
  printf '```sh\ntrue\n```\n\n%b\n' "$1" >~/page.md
  tests/packaging/manual.py ~/page.md >~/output 2>&1
}

# refuses TEXT MESSAGE: following TEXT must fail with MESSAGE.
refuses() {
  if follow "$1" || ! grep -q "$2" ~/output; then
    echo "This should have failed with '$2': $1" && cat ~/output && exit 1
  fi
}

# runs TEXT: following TEXT must create ~/ran.
runs() {
  if ! follow "$1" || ! rm ~/ran; then
    echo "This should have been run: $1" && cat ~/output && exit 1
  fi
}

refuses '```sh\nno-such-program\n```' 'not found'
refuses '```sh\nfalse && true\ntrue\n```' 'stopped'
refuses '```sh\nfalse | true\n```' 'stopped'
refuses '```sh\nexit 0\ntrue\n```' 'stopped'
refuses '```sh\ncat <<EOF\n```' 'not a whole command'
refuses '```console\n$ true\n```' 'neither'
refuses '```\ntrue\n```' 'neither'
refuses '```cmake\nproject(unnamed)\n```' 'neither'
refuses '```sh\necho one\n```\nIt prints:\n```text\ntwo\n```' '^+one'
refuses '```cpp\nint n;\n```\n```text\ntrue\n```' 'neither'
refuses '    true' 'fenced block'
refuses '> ```sh\n> true\n> ```' 'fenced block'
refuses '| A table | `no-such-program --flag` |' 'not found'
refuses 'Run `tools/dev tset`.' 'no command'
refuses '```sh\nmkdir /usr/local/lib\n```' 'Read-only'
refuses '```sh\napt-get install g++\n```' 'needs sudo'
refuses '```sh\nsudo apt-get install libboost-context-deb\n```' 'Unable to locate'
refuses '```sh\nsudo test -w /usr/lib\n```' 'stopped'

runs 'Now `touch\n~/ran`, and not `co_await task`.'
runs '- In a list:\n\n  ~~~bash\n  touch \\\n    ~/ran\n  ~~~'
runs '```sh\ncd\nname=ran\n```\n```ini\n# folder/a.ini\n```\n```sh\nmv folder/a.ini "$name"\n```'
runs '```sh\nsudo mkdir /usr/local/lib\ntouch ~/ran\n```'
runs '```sh\necho one\necho two &\nwait\n```\n```text\none\ntwo\n```\nNow `touch ~/ran`.'
runs '```sh\n((7000 != 7 * 1000 && 7000 == 7000 && 7000 != 7001))\ntouch ~/ran\n```'
