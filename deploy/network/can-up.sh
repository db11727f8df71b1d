#!/bin/sh
# Bring up a link by hand: a real one in listen-only mode, or a virtual one if its name starts with vcan.
# Usage: can-up.sh can0 BITRATE [DATA_BITRATE], or can-up.sh vcan0
set -eu
link=${1:?give a link, such as can0 or vcan0}

case $link in
vcan*)
    [ -e "/sys/class/net/$link" ] || ip link add dev "$link" mtu 72 type vcan # 72 admits CAN FD
    ;;
*)
    ip link set dev "$link" down
    ip link set dev "$link" type can bitrate "${2:?give the bit rate, such as 500000}" listen-only on \
        ${3:+dbitrate "$3" fd on}
    ;;
esac
ip link set dev "$link" up
