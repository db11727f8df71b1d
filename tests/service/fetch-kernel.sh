#!/bin/sh
# Unpack Debian's kernel and a static busybox into DIR, for the vcan test under QEMU. Nothing is installed.
# Usage: fetch-kernel.sh DIR, then run the tests with CYCLETAP_KERNEL=DIR.
set -eu
mkdir -p "$1"
cd "$1"
[ -e ready ] && exit
kernel=$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ { print $2; exit }')
apt-get download -qq "$kernel" busybox-static
for package in ./*.deb; do dpkg -x "$package" . && rm "$package"; done
[ -e lib ] || ln -s usr/lib lib
PATH=$PATH:/usr/sbin depmod -b . "$(ls lib/modules)"
touch ready
