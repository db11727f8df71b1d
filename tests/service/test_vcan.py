"""The vcan scenario on a real kernel: this machine's if it has vcan, or else Debian's under QEMU."""

import compileall
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from support import ROOT, needs, needs_program

KERNEL = os.environ.get("CYCLETAP_KERNEL")  # a folder that fetch-kernel.sh has filled
MODULES = "virtio_pci", "9pnet_virtio", "9p", "can", "can-raw", "vcan"
SCENARIO = shlex.join([sys.executable, str(ROOT / "tests/vcan_scenario.py")])
ISOLATED = "unshare -rnm --propagation unchanged sh -c " + shlex.quote(
    f'mount -t sysfs sysfs /sys && ip link set lo up && exec {SCENARIO} "$0"'
)
ISOLATED += " $(cat /proc/sys/net/core/rmem_max)"
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


def on_host(command):
    return subprocess.run(
        command, shell=True, capture_output=True, text=True, env=os.environ | {"PATH": PATH}
    )


HAS_VCAN = sys.platform == "linux" and not on_host("unshare -rn ip link add dev vcan0 type vcan").returncode


@needs_program("canplayer")
@needs(HAS_VCAN or KERNEL, "vcan, or QEMU and CYCLETAP_KERNEL")
def test_listen_on_vcan(tmp_path):
    command = f'{ISOLATED}; echo "scenario ended with $?"'
    result = on_host(command) if HAS_VCAN else in_guest(command, tmp_path)
    assert "scenario ended with 0" in result.stdout, result.stdout + result.stderr


def in_guest(command, folder):
    """Boot with this machine's programs, Python and checkout mounted read-only at their own paths."""
    for package in "stream", "decoders":
        compileall.compile_dir(ROOT / package, quiet=1)
    shares = sorted({"/usr", sys.base_prefix, sys.prefix, str(ROOT)})
    qemu = "qemu-system-x86_64 -accel tcg -cpu max -m 2048 -nodefaults -nic none -display none -serial stdio"
    options = ["-no-reboot", "-append", "console=ttyS0 quiet panic=-1"]
    options += [
        "-kernel",
        next(Path(KERNEL).glob("boot/vmlinuz-*")),
        "-initrd",
        initramfs(command, shares, folder),
    ]
    for number, path in enumerate(shares):
        shared = f"local,path={path},mount_tag=s{number},security_model=none,readonly=on,multidevs=remap"
        options += ["-virtfs", shared]
    return subprocess.run(
        [*qemu.split(), *options], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=900
    )


def initramfs(command, shares, folder):
    root = folder / "root"
    for name in "dev", "proc", "sys", "tmp":
        (root / name).mkdir(parents=True)
    for name in "bin", "sbin", "lib", "lib64":
        (root / name).symlink_to(f"usr/{name}")
    shutil.copy(next(Path(KERNEL).glob("**/bin/busybox")), root)

    lines = ["#!/busybox sh", "/busybox mount -t devtmpfs dev /dev", "exec >/dev/console 2>&1"]
    lines += [f"/busybox mount -t {kind} {kind} /{at}" for kind, at in (("proc", "proc"), ("sysfs", "sys"))]
    [version] = os.listdir(f"{KERNEL}/lib/modules")
    needed = on_host(f"modprobe -d {shlex.quote(KERNEL)} -S {version} --show-depends -a {' '.join(MODULES)}")
    for module in dict.fromkeys(word for word in needed.stdout.split() if ".ko" in word):
        lines.append(f"/busybox insmod /{Path(shutil.copy(module, root)).name}")
    for number, path in enumerate(map(shlex.quote, shares)):
        options = "trans=virtio,version=9p2000.L,msize=512000,cache=loose,ro"
        lines.append(f"/busybox mkdir -p {path}; /busybox mount -t 9p -o {options} s{number} {path}")
    lines += [f"export PATH={PATH} HOME=/tmp", f"/bin/sh -c {shlex.quote(command)}", "/busybox poweroff -f"]
    (root / "init").write_text("\n".join(lines) + "\n")
    (root / "init").chmod(0o755)
    subprocess.run("find . | cpio --quiet -o -H newc > ../initramfs", shell=True, cwd=root, check=True)
    return folder / "initramfs"
