#!/usr/bin/env bash
# Prints the path of a Chromium, which it installs if there is none: Debian's if it may, and otherwise
# Playwright's.
set -euo pipefail
python=$(dirname "$(realpath "$0")")/../suites/python.sh

command -v chromium && exit
if grep -qsx ID=debian /etc/os-release && ((EUID == 0)); then
  export DEBIAN_FRONTEND=noninteractive
  { apt-get -qq update && apt-get -qq install --no-install-recommends chromium fonts-inter; } >&2
  command -v chromium
else
  "$python" -m playwright install chromium >&2
  "$python" -c 'from playwright.sync_api import sync_playwright
with sync_playwright() as it: print(it.chromium.executable_path)'
fi
