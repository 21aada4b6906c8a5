#!/usr/bin/env bash
# Unpacks Debian's arm64 packages, with all that they depend on, into a folder. apt keeps its state there too,
# so the system's own packages and architectures stay as they are.
#
# Usage: make_arm_sysroot.sh FOLDER PACKAGE...
set -euo pipefail

sysroot=$(realpath -m "$1")
shift
[[ $(cat "$sysroot/packages" 2>/dev/null) != "$*" ]] || exit 0

echo "Unpacking arm64 libraries into $sysroot" >&2
state=$sysroot/apt
mkdir -p "$state"/{lists,archives}/partial
touch "$state/status"
apt=(apt-get -qq -y --no-install-recommends -o APT::Architecture=arm64 -o APT::Architectures=arm64
  -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state"
  -o APT::Sandbox::User="$(id -un)")
# A container's hooks would clean the system's cache.
settings=$state/settings
printf '#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n' >"$settings"
"${apt[@]}" -c "$settings" update >&2
"${apt[@]}" -c "$settings" --download-only install "$@" >&2
for archive in "$state"/archives/*.deb; do dpkg-deb --extract "$archive" "$sysroot"; done
rm -r "$state"

# An absolute link would lead to this machine's files.
find "$sysroot" -type l -lname '/*' ! -lname "$sysroot/*" | while read -r link; do
  ln -sfn "$sysroot$(readlink "$link")" "$link"
done
# Since Debian 13, no package brings this link, and programs look for their loader behind it.
[[ -e $sysroot/lib ]] || ln -s usr/lib "$sysroot/lib"
echo "$*" >"$sysroot/packages"
