"""Other CPUs, by way of qemu-user."""

AARCH64_C = ["clang-22", "--target=aarch64-linux-gnu", "-fuse-ld=lld"]


def aarch64(cpu):
    return ["qemu-aarch64", "-cpu", cpu, "-L", "/usr/aarch64-linux-gnu"]


def x86(cpu):
    return ["qemu-x86_64", "-cpu", cpu]


# The oldest kind of core, which has no extensions, and one that has `sdot`.
AARCH64 = aarch64("cortex-a53")
DOTPROD = aarch64("neoverse-n1")
