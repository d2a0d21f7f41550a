#!/usr/bin/env bash
# Runs Python with the packages of requirements.txt, which it installs on first use.
set -euo pipefail

requirements=$(dirname "$(realpath "$0")")/requirements.txt
venv=${XDG_CACHE_HOME:-$HOME/.cache}/quorate/venv

mkdir -p "$(dirname "$venv")"
{
  flock 9
  if ! cmp -s "$requirements" "$venv/installed"; then
    python3 -m venv --clear "$venv"
    "$venv/bin/python" -m pip install -q -r "$requirements"
    cp "$requirements" "$venv/installed"
  fi
} 9>"$venv.lock" >&2
exec "$venv/bin/python" "$@"
