#!/usr/bin/env bash
# Has systemd check the unit, with the commands in folder $1. It starts no service.
set -euo pipefail
command -v systemd-analyze >/dev/null || exit 77
source=$(dirname "$0")/../../packaging/systemd
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
unit=$folder/ckserve.service
sed "s|^ExecStart=ckserve|ExecStart=\"$1/ckserve\"|" "$source/ckserve.service" >"$unit"

# A key that it does not know is only a warning. Other units' faults are not ours.
if ! findings=$(systemd-analyze verify --man=no "$unit" 2>&1) || [[ $findings == *ckserve* ]]; then
  echo "$findings"
  exit 1
fi
# Its measure of exposure runs from 0 to 100.
systemd-analyze security --offline=yes --threshold=15 "$unit" | tail -1

condition=$(sed -nE "s/^ExecCondition=sh -c '(.*)'/\1/p" "$unit" | sed 's/\$\$/$/g')
CKSERVE_MODEL=hf:org/name sh -c "$condition"
if (set -a && source "$source/ckserve.env" && sh -c "$condition"); then
  echo "the service would start with the settings that are shipped"
  exit 1
fi
