#!/bin/bash
# Runs the real avx512.so through the small conformance cases, on a CPU that Bochs emulates.
# Fails unless they ran and passed.
#
#   tools/checks/run_under_bochs.sh [BUILD_DIR [SEED [CPU [OPTIONS OF CKCONFORM]]]]
#
# `./dev bochs` installs what it needs. The guest's kernel is CKERNEL_GUEST_KERNEL, or else Debian's
# cloud kernel, which is downloaded once into BUILD_DIR/bochs and is not installed.
set -euo pipefail

build=$(realpath "${1:-$(dirname "$0")/../../build}")
seed=${2:-1}
cpu=${3:-tigerlake}
options=${*:4}
work=$build/bochs/$cpu
kernel=$(realpath --canonicalize-missing "${CKERNEL_GUEST_KERNEL:-$work/vmlinuz}")
time_limit=45m

fetch_kernel() {
  local package
  package=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ { print $2 }')
  apt-get download "${package:?apt does not know linux-image-cloud-amd64; run apt-get update}"
  dpkg-deb --fsys-tarfile "$package"_*.deb | tar -xO --wildcards './boot/vmlinuz-*' >vmlinuz.part
  mv vmlinuz.part vmlinuz
  rm "$package"_*.deb
}

# The guest holds busybox, ckconform, the backend, and the libraries that those two load.
make_root() {
  local files=("$build/bin/ckconform" "$(find "$build" -path "$build/bochs" -prune -o -name avx512.so -print)")
  mkdir -p root/{bin,dev,proc,tmp}
  cp /bin/busybox "${files[0]}" root/bin/
  cp "${files[1]}" root/
  ldd "${files[@]}" | awk '/\(0x/ && $(NF - 1) ~ /^\// { print $(NF - 1) }' | sort -u |
    xargs cp --dereference --parents --target-directory=root
  cat >root/init <<EOF
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t devtmpfs dev /dev
# With lazy binding, the dynamic linker may fault under Bochs.
LD_BIND_NOW=1 /bin/ckconform --backend=/avx512.so --suite small --seed $seed $options
echo "ckconform exited with \$?"
# Setting a mode waits until the serial port has sent everything.
stty onlcr
poweroff -f
EOF
  chmod +x root/init
}

make_iso() {
  mkdir iso
  cp "$kernel" iso/vmlinuz
  cp /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 iso/
  (cd root && find . | cpio --create --format=newc --quiet) >iso/initrd
  # The arguments keep Linux from features that trouble Bochs, and shorten the boot.
  cat >iso/isolinux.cfg <<'EOF'
default linux
label linux
  kernel vmlinuz
  initrd initrd
  append console=ttyS0,115200 quiet clearcpuid=fsrm,xsaves,xsavec,pku no5lvl mitigations=off nokaslr cryptomgr.notests
EOF
  xorriso -as mkisofs -quiet -o guest.iso -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table iso 2>xorriso.log
}

run_guest() {
  cat >bochsrc <<EOF
display_library: term
cpu: model=$cpu, count=1, ips=100000000, ignore_bad_msrs=1, reset_on_triple_fault=0
megs: 512
clock: sync=none
sound: driver=dummy
ata0-master: type=cdrom, path=guest.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=console.log
log: bochs.log
panic: action=fatal
EOF
  # Debian builds Bochs with its debugger, which must be told to continue.
  echo c >debugger
  # Bochs takes a power-off for a failure, so the verdict comes from the guest's console alone.
  TERM=vt100 timeout --signal=KILL "$time_limit" bochs -q -f bochsrc -rc debugger </dev/null >screen.log 2>&1 || true
}

mkdir -p "$work"
cd "$work"
rm -rf root iso ./*.log
[ -n "${CKERNEL_GUEST_KERNEL:-}" ] || [ -e "$kernel" ] || fetch_kernel
make_root
make_iso
run_guest
touch console.log
tr -d '\r' <console.log
if ! grep -Eq '^[1-9][0-9]* cases passed, 0 failed' console.log ||
  ! grep -q '^ckconform exited with 0' console.log; then
  echo "$0: the cases did not pass under Bochs; the logs are in $work" >&2
  exit 1
fi
