"""Other CPUs, by way of qemu-user."""

AARCH64_C = ["clang-22", "--target=aarch64-linux-gnu", "-fuse-ld=lld"]
# The oldest kind of core, which has no extensions.
AARCH64 = ["qemu-aarch64", "-cpu", "cortex-a53", "-L", "/usr/aarch64-linux-gnu"]


def x86(cpu):
    return ["qemu-x86_64", "-cpu", cpu]
