#!/bin/sh
# Double-click to open the metadid dashboard. This fetches uv and Python; launcher/start.py does the rest.
uv_version=0.14.0
python_version=3.12.16

stop() {
  printf '\n%s\n' "$@"
  if [ -t 0 ]; then printf '\nPress Enter to close this window. ' && read -r _; fi
  exit 1
}

# Some Linux file managers give a script no window, so it would have nowhere to speak and no way to be stopped.
if [ ! -t 0 ] && [ ! -t 1 ] && [ ! -p /dev/stdout ] && [ "$(uname -s)" = Linux ] && [ -n "$DISPLAY$WAYLAND_DISPLAY" ]; then
  for terminal in x-terminal-emulator konsole xterm; do
    command -v $terminal >/dev/null && exec $terminal -e sh "$0" "$@"
  done
fi

start=$(dirname "$0")/launcher/start.py
[ -f "$start" ] || stop "The rest of metadid is not beside this file." \
  "Extract the whole ZIP file first, then double-click this file in the extracted folder."

case $(uname -sm) in
  "Darwin arm64") build=uv-aarch64-apple-darwin ;;
  "Darwin x86_64") build=uv-x86_64-apple-darwin ;;
  "Linux aarch64") build=uv-aarch64-unknown-linux-gnu ;;
  "Linux x86_64") build=uv-x86_64-unknown-linux-gnu ;;
  *) stop "metadid does not run on this kind of computer ($(uname -sm))." ;;
esac
# One of the libraries, pyarrow, has no build for an older macOS.
if [ "$(uname -s)" = Darwin ] && macos=$(sw_vers -productVersion) && [ "${macos%%.*}" -lt 12 ]; then
  stop "metadid needs macOS 12 (Monterey) or later, and this Mac has macOS $macos."
fi
case $(uname -s) in
  Darwin) usual="$HOME/Library/Application Support/metadid" ;;
  *) usual=${XDG_DATA_HOME:-$HOME/.local/share}/metadid ;;
esac

home=${METADID_HOME:-$usual}
environment=$home/environment-$python_version
export UV="$home/uv-$uv_version" UV_PYTHON_INSTALL_DIR="$home/python" UV_CACHE_DIR="$home/uv-cache"
export UV_NO_CONFIG=1 UV_SYSTEM_CERTS=1
unset PYTHONHOME PYTHONPATH

download() {
  address=${METADID_DOWNLOADS:-https://github.com/astral-sh/uv/releases/download}/$uv_version/$1
  if command -v curl >/dev/null; then
    curl --fail --location --progress-bar --connect-timeout 30 --speed-time 60 --output "$work/$1" "$address"
  else
    wget --tries 1 --timeout 60 --output-document "$work/$1" "$address"
  fi || stop "The download failed. Check the internet connection, then try again."
}

# It works in a folder of its own and moves uv into place last, so an interruption or a second click does no harm.
fetch_uv() {
  echo "Setting metadid up. This takes a few minutes, once only."
  echo "Downloading the installer..."
  mkdir -p "$home" && work=$(mktemp -d "$home/download-XXXXXX") || stop "metadid cannot write in $home."
  trap 'rm -rf "$work"' EXIT
  trap 'exit 1' HUP INT TERM
  download $build.tar.gz
  download $build.tar.gz.sha256
  checksum=$({ sha256sum || shasum -a 256; } <"$work/$build.tar.gz" 2>/dev/null) &&
    grep -q "${checksum%% *}" "$work/$build.tar.gz.sha256" ||
    stop "The download was damaged or altered, so it was not used." \
      "If this network has a sign-in page, sign in. Then try again."
  tar -xzf "$work/$build.tar.gz" -C "$work" && mv -f "$work/$build/uv" "$UV" ||
    stop "metadid cannot write in $home. The disk may be full."
  rm -rf "$work"
  trap - EXIT HUP INT TERM
}

[ -x "$UV" ] || fetch_uv

python=$environment/bin/python
if ! "$python" -c "" 2>/dev/null; then
  echo "Downloading Python..."
  "$UV" python install --no-bin $python_version || echo "Looking for a Python on this computer instead..."
  python=$("$UV" python find --system --no-project ">=3.11,<3.16") ||
    stop "Python could not be downloaded. Check the internet connection, then try again."
fi

"$python" "$start" "$environment" "$@" || stop
